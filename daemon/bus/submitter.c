#include "daemon/bus/submitter.h"

#include <signal.h>

#include "proctrack/tree.h"
#include "protocol/inheritance.h"

#define MOST_ANCESTORS 64

/* A shell with job control ignores the signals that would suspend it. */
static bool is_under_interactive_shell(const Call *call) {
    const uint64_t suspending = signal_bit(SIGTSTP) | signal_bit(SIGTTOU);
    const ServerConfig *with = &call->server->with;
    ProcessStat process;
    if (process_read_stat(call->peer->pid, &process) < 0 ||
        !(process.has_terminal || task_batch(call->caller.attempt->task)->foreground))
        return false;

    for (unsigned n = 0; n < MOST_ANCESTORS; n++) {
        _cleanup_buffer_ Buffer tree = {0};
        if (process.parent <= 0 ||
            proctrack_path_of(with->host.proctrack(with->host.userdata), process.parent, &tree) <
                0 ||
            process_read_stat(process.parent, &process) < 0)
            return false;
        if ((process.ignored_signals & suspending) == suspending)
            return true;
    }
    return false;
}

int submitter_add_options(Call *call, Dict *request) {
    Peer *peer = call->peer;
    bool is_call = dict_has(request, "actor") && !dict_has(request, "replicas");
    if (peer->pid <= 0)
        return 0;

    /* Detach tasks that are submitted from an interactive shell inside a task. The shell's exit
     * code is that of whatever was typed last, so it must not decide what happens to them. */
    if (call->caller.attempt && !dict_has(request, "detach") &&
        !dict_has(&call->request, "driver") && !dict_get_bool(request, "foreground") &&
        is_under_interactive_shell(call))
        dict_add_bool(request, "detach", true);
    if (is_call || dict_get_bool(request, "put"))
        return 0;

    /* The limits are cached in call->items, for all the steps of an apply. They cannot be read from
     * a process that has ended or changed its user since it connected; its task gets the
     * keeper's. */
    Inheritance inheritance;
    if (!inheritance_from_dict(&call->items, &inheritance)) {
        int r = inheritance_read(peer->pid, peer->credentials.uid, &inheritance);
        if (r == -ESRCH || r == -EACCES || r == -EPERM)
            return 0;
        if (r < 0)
            return error_set_errno(&call->error, r, "cannot read the limits of process %d",
                                   (int)peer->pid);
        inheritance_to_dict(&inheritance, &call->items);
    }
    inheritance_to_dict(&inheritance, request);
    return 0;
}
