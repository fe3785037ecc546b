#include "daemon/monitor/passwd.h"

#include <pwd.h>
#include <shadow.h>

#include "base/alloc.h"

#define ENTRY_SIZE 16384
#define USEC_PER_DAY (USEC_PER_SEC * 60 * 60 * 24)

/* As for a login, the account is closed from the start of that day in UTC. */
static usec_t find_expiry(const char *name) {
    char strings[ENTRY_SIZE];
    struct spwd entry, *found = NULL;
    getspnam_r(name, &entry, strings, sizeof(strings), &found);
    bool expires =
        found && found->sp_expire >= 0 && (usec_t)found->sp_expire < USEC_INFINITY / USEC_PER_DAY;
    usec_t at = expires ? (usec_t)found->sp_expire * USEC_PER_DAY : USEC_INFINITY;
    explicit_bzero(strings, sizeof(strings)); /* it holds the password's hash */
    return at;
}

void passwd_look_up(PasswdEntry *entry) {
    char strings[ENTRY_SIZE];
    struct passwd user, *found = NULL;
    int r = getpwuid_r(entry->uid, &user, strings, sizeof(strings), &found);
    entry->failed = r != 0 && r != ENOENT && r != ESRCH;
    entry->name = found ? xstrdup(found->pw_name) : NULL;
    entry->home = found ? xstrdup(found->pw_dir ?: "") : NULL;
    entry->expires_at = found ? find_expiry(found->pw_name) : USEC_INFINITY;
}

void passwd_entry_clear(PasswdEntry *entry) {
    free(TAKE_PTR(entry->name));
    free(TAKE_PTR(entry->home));
}
