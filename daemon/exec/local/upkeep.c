#include "daemon/exec/local/upkeep.h"

#include <signal.h>

#include "base/log.h"
#include "daemon/exec/local/link.h"
#include "daemon/exec/local/requests.h"

#define KILL_WAIT (5 * USEC_PER_SEC)

void local_restore_files(Executor *executor) {
    Local *local = container_of(executor, Local, executor);
    const Location *location = local->config.location;
    if (!local->channel) /* connecting again makes both files */
        return;
    (void)local->root->ops->publish(local->root, location);
    if (access(location->keeper_socket, F_OK) == 0)
        return;
    log_warning("the keeper's socket %s was removed; asking it to listen again",
                location->keeper_socket);
    requests_queue(local, KEEPER_LISTEN, NULL);
    requests_flush(local);
}

void local_abandon(Executor *executor, usec_t grace) {
    Local *local = container_of(executor, Local, executor);
    const TaskRoot *root = local->root;
    Tree all = task_root_trees(root);
    link_close(local); /* so the keeper drops its prefetched starts */

    (void)tree_signal(all, signal_bit(SIGTERM) | signal_bit(SIGCONT));
    LIST_FOREACH (run, &local->runs, Run, link)
        (void)tree_freeze(run_tree(run), false);
    (void)tree_wait_empty(all, grace);

    /* The keeper is killed: told to quit, it would remove its socket by path, and that may be
     * another scheduler's by now. */
    root->ops->kill_keeper(root);
    if (tree_kill(all) >= 0)
        (void)tree_wait_empty(all, KILL_WAIT);
    root->ops->remove(root, local->config.location);
}
