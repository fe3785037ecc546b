#include "daemon/config/quotas.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

/* One user may have this part of each supply. Connections get a part of their own, so that a user
 * whose actors hold all their descriptors can still connect to stop them. */
#define PARTS_OF_DISK 4
#define PARTS_OF_MEMORY 8
#define PARTS_OF_DESCRIPTORS 8

#define MOST_CALLS 65536
/* Room for the largest request, which is held both as a message and as a dictionary. */
#define MOST_MESSAGE_BYTES ((uint64_t)512 << 20)

Supply supply_measure(const char *data_folder) {
    struct statvfs fs = {0};
    struct rlimit files = {0};
    (void)statvfs(data_folder, &fs);
    (void)getrlimit(RLIMIT_NOFILE, &files);
    return (Supply){
        .disk = (uint64_t)fs.f_blocks * fs.f_frsize,
        .memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE),
        .descriptors = files.rlim_max, /* the daemon raises its limit to this */
    };
}

static uint64_t given_or(uint64_t setting, uint64_t fallback) {
    return setting == UINT64_MAX ? fallback : setting;
}

/* The lesser of two limits, where 0 is none. */
static uint64_t lesser(uint64_t a, uint64_t b) {
    return a > 0 && b > 0 ? MIN(a, b) : MAX(a, b);
}

void quotas_configure(Ledger *ledger, const Settings *settings, const Supply *supply, uid_t uid) {
    const UserSettings *user = settings_for_user(settings, uid);
    const Supply divided = uid == 0 ? (Supply){0} : *supply;
    bool is_shared = divided.descriptors > 0;
    uint64_t descriptors = divided.descriptors / PARTS_OF_DESCRIPTORS;

    uint64_t *limit = ledger->limit;
    limit[QUOTA_TASKS] = user->queued;
    limit[QUOTA_MEMORY] = given_or(user->daemon_memory, divided.memory / PARTS_OF_MEMORY);
    limit[QUOTA_DISK] = given_or(user->disk, divided.disk / PARTS_OF_DISK);
    limit[QUOTA_CONNECTIONS] = lesser(user->connections, descriptors);
    limit[QUOTA_DESCRIPTORS] = descriptors;
    limit[QUOTA_CALLS] = is_shared ? MOST_CALLS : 0;
    limit[QUOTA_MESSAGES] = is_shared ? MOST_MESSAGE_BYTES : 0;
}
