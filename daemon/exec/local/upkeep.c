#include "daemon/exec/local/upkeep.h"

#include <libgen.h>
#include <signal.h>

#include "base/log.h"
#include "cgroup/process.h"
#include "daemon/exec/local/link.h"
#include "daemon/exec/local/requests.h"

#define KILL_WAIT (5 * USEC_PER_SEC)

/* Opening a cgroup root saves its path in a file. */
static void remember_cgroup_root(const Local *local) {
    _cleanup_(cgroup_root_freep) CgroupRoot *again = NULL;
    _cleanup_free_ char *tasks_path = xstrdup(local->cgroup_root->tasks_path);
    (void)cgroup_root_open(local->config.location, dirname(tasks_path), &again, NULL);
}

void local_restore_files(Executor *executor) {
    Local *local = container_of(executor, Local, executor);
    const Location *location = local->config.location;
    if (!local->channel) /* connecting again makes both files */
        return;
    remember_cgroup_root(local);
    if (access(location->keeper_socket, F_OK) == 0)
        return;
    log_warning("the keeper's socket %s was removed; asking it to listen again",
                location->keeper_socket);
    requests_queue(local, KEEPER_LISTEN, NULL);
    requests_flush(local);
}

static void kill_and_wait(Cgroup cgroup) {
    if (cgroup_kill(cgroup) >= 0)
        (void)cgroup_wait_empty(cgroup, KILL_WAIT);
}

void local_abandon(Executor *executor, usec_t grace) {
    Local *local = container_of(executor, Local, executor);
    const CgroupRoot *cgroup_root = local->cgroup_root;
    link_close(local); /* so the keeper drops its prefetched starts */

    (void)cgroup_signal(cgroup_root_tasks(cgroup_root), cgroup_root->tasks_path,
                        signal_bit(SIGTERM) | signal_bit(SIGCONT));
    LIST_FOREACH (run, &local->runs, Run, link)
        (void)cgroup_freeze(run_cgroup(run), false);
    (void)cgroup_wait_empty(cgroup_root_tasks(cgroup_root), grace);

    /* The keeper is killed: told to quit, it would remove its socket by path, and that may be
     * another scheduler's by now. */
    _cleanup_free_ char *keeper = xasprintf("%s/" KEEPER_CGROUP_NAME, cgroup_root->root_folder);
    kill_and_wait(cgroup_at(AT_FDCWD, keeper));
    kill_and_wait(cgroup_root_tasks(cgroup_root));
    cgroup_root_remove(local->config.location, cgroup_root);
}
