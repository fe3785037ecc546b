#include "daemon/model/ledger.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/units.h"

static const struct {
    const char *key;
    bool in_bytes;
    const char *what; /* follows "you have AMOUNT" */
    const char *remedy;
} quotas[QUOTA_COUNT] = {
    [QUOTA_TASKS] = {"queued", false, "tasks queued",
                     "wait for some to end, cancel some, or have the setting 'queued' raised"},
    [QUOTA_MEMORY] = {"daemon_mem", true, "of submits in the scheduler's memory",
                      "wait for tasks to end, cancel some, or have the setting 'daemon-mem' "
                      "raised"},
    [QUOTA_DISK] = {"disk", true, "of logs, results and records on the scheduler's disk",
                    "make room with 'cgsched clean', or have the setting 'disk' raised"},
    [QUOTA_CONNECTIONS] = {"connections", false, "connections open",
                           "end some of your clients, or have the setting 'connections' and the "
                           "scheduler's limit on open files raised"},
    [QUOTA_DESCRIPTORS] = {"descriptors", false, "descriptors held by the scheduler",
                           "end some of your drivers, foreground tasks or actors, or have the "
                           "scheduler's limit on open files raised"},
    [QUOTA_CALLS] = {"calls", false, "calls open",
                     "end some of your clients, or wait for many tasks in one call"},
    [QUOTA_MESSAGES] = {"message_bytes", true, "of open calls and unread replies",
                        "read the replies, or end some of your clients"},
};

const char *quota_key(Quota quota) {
    return quotas[quota].key;
}

static char *format_amount(Quota quota, uint64_t amount) {
    return quotas[quota].in_bytes ? xstrdup(format_size(amount).text)
                                  : xasprintf("%" PRIu64, amount);
}

int ledger_refuse(const Ledger *ledger, Quota quota, uint64_t more, Error *error) {
    _cleanup_free_ char *used = format_amount(quota, ledger->used[quota]);
    _cleanup_free_ char *wanted = format_amount(quota, more);
    _cleanup_free_ char *limit = format_amount(quota, ledger->limit[quota]);
    return error_set(error, ERROR_LIMIT,
                     "you have %s %s, and %s more would pass the limit of %s for one user\n%s",
                     used, quotas[quota].what, wanted, limit, quotas[quota].remedy);
}

int ledger_check(const Ledger *ledger, Quota quota, uint64_t more, Error *error) {
    return more <= ledger_room(ledger, quota) ? 0 : ledger_refuse(ledger, quota, more, error);
}
