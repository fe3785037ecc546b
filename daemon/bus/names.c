#include "daemon/bus/names.h"

#include <pwd.h>
#include <search.h>

#define PASSWD_SIZE 16384
/* An expired name is still returned during its next look-up. */
#define NAME_LASTS (60 * USEC_PER_SEC)

typedef struct Name {
    uid_t uid;
    char *text;      /* or NULL */
    char *found;     /* written by the look-up thread */
    usec_t stale_at; /* monotonic; USEC_INFINITY during a look-up */
} Name;

static int compare_names(const void *a, const void *b) {
    return CMP(((const Name *)a)->uid, ((const Name *)b)->uid);
}

static void look_up(void *userdata) {
    Name *name = userdata;
    char buffer[PASSWD_SIZE];
    struct passwd entry, *user = NULL;
    getpwuid_r(name->uid, &entry, buffer, sizeof(buffer), &user);
    name->found = user ? xstrdup(user->pw_name) : xasprintf("%u", (unsigned)name->uid);
}

static void on_found(void *userdata) {
    Name *name = userdata;
    free(name->text);
    name->text = TAKE_PTR(name->found);
    name->stale_at = clock_now(CLOCK_MONOTONIC) + NAME_LASTS;
}

const char *names_get(Server *server, uid_t uid) {
    Name **known = tfind(&(Name){.uid = uid}, &server->names, compare_names);
    Name *name = known ? *known : xnew(Name);
    if (!known) {
        name->uid = uid;
        if (!tsearch(name, &server->names, compare_names))
            out_of_memory();
    }
    if (name->stale_at <= server->with.core->now.monotonic) {
        name->stale_at = USEC_INFINITY;
        workers_run(server->namer, look_up, on_found, name);
    }
    return name->text;
}

static void name_free(void *name) {
    free(((Name *)name)->text);
    free(name);
}

void names_free(Server *server) {
    tdestroy(server->names, name_free);
}
