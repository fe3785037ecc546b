#include "daemon/bus/peer.h"

#include "base/socket.h"
#include "daemon/loop/fd-reserve.h"
#include "proctrack/tree.h"

Peer *peer_new(Connection *connection, const char *name) {
    Peer *peer = xnew(Peer);
    peer->connection = connection;
    peer->name = name ? xstrdup(name) : NULL;
    list_init(&peer->calls);
    list_append(&connection->server->peers, &peer->link);
    return peer;
}

void peer_free(Peer *peer) {
    assert(list_is_empty(&peer->calls) && !peer->lookup);
    peer->connection->server->n_refused -= peer->refusal != NULL;
    debit_clear(&peer->debit);
    list_remove(&peer->link);
    list_remove(&peer->subscription);
    list_remove(&peer->collector.link);
    debit_clear(&peer->collector.memory);
    ids_clear(&peer->collector.watched);
    ids_clear(&peer->collector.due);
    free(peer->credentials.groups);
    free(peer->refusal);
    free(peer->name);
    free(peer);
}

static void find_task(Peer *peer) {
    const ServerConfig *with = &peer->connection->server->with;
    if (peer->pid <= 0 || list_is_empty(&with->core->attempts))
        return;

    int r = proctrack_find_attempt(with->host.proctrack(with->host.userdata), peer->pid,
                                   &peer->task, &peer->attempt);
    peer->lacks_room |= is_passing_shortage(r); /* refuse it: we cannot tell if it is in a task */
    if (r < 0)
        return;

    /* After sudo, a process no longer speaks for the task that it is in. */
    const Task *task = core_find(with->core, peer->task);
    if (!task || task_batch(task)->owner->uid != peer->credentials.uid)
        peer->task = 0;
}

static int check_admission(const Peer *peer, Error *error) {
    const Server *server = peer->connection->server;
    uid_t uid = peer->credentials.uid;
    if (!server->with.shared && uid != geteuid())
        return error_set(error, ERROR_ACCESS_DENIED,
                         "this scheduler is private to user %u, and you are user %u",
                         (unsigned)geteuid(), (unsigned)uid);

    if (peer->lacks_room)
        return fd_reserve_refuse(error);

    const Owner *owner = core_owner(server->with.core, uid);
    if (owner->is_locked_out && peer->task == 0)
        return error_set(error, ERROR_ACCESS_DENIED, "%s", owner->suspension);
    return ledger_check(&owner->ledger, QUOTA_CONNECTIONS, 1, error);
}

void peer_review_rights(Peer *peer) {
    const ServerConfig *with = &peer->connection->server->with;
    peer->is_admin = peer->identified && policy_is_admin(&with->core->policy, &peer->credentials);
}

void peer_admit(Peer *peer) {
    Server *server = peer->connection->server;
    Error error;
    find_task(peer);
    if (check_admission(peer, &error) < 0) {
        peer->refusal = xnew(Error);
        *peer->refusal = error;
        server->n_refused++;
    } else {
        peer->owner = core_owner(server->with.core, peer->credentials.uid);
        debit_set(&peer->debit, &peer->owner->ledger, QUOTA_CONNECTIONS, 1);
        if (peer->owner->is_over_disk_quota) /* they may have removed files by hand */
            data_count_disk(server->with.data, peer->owner);
    }
    peer->identified = true;
    peer_review_rights(peer);
}

int peer_ask_to_stay(Peer *peer, Error *error) {
    /* A broker's clients share one descriptor. */
    peer->may_stay = peer->may_stay || peer->name || fd_reserve_allows(FD_USE_LASTING);
    return peer->may_stay ? 0 : fd_reserve_refuse(error);
}

static int read_groups(int fd, Credentials *credentials) {
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0)
        return 0;
    if (errno != ERANGE)
        return -errno;
    credentials->groups = xcalloc(size, 1);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, credentials->groups, &size) < 0)
        return -errno;
    credentials->n_groups = size / sizeof(gid_t);
    return 0;
}

int peer_identify_socket(Peer *peer, int fd) {
    struct ucred who;
    int r = socket_peer(fd, &who);
    if (r >= 0)
        r = read_groups(fd, &peer->credentials);
    if (r < 0)
        return r;
    peer->credentials.uid = who.uid;
    peer->credentials.gid = who.gid;
    peer->pid = who.pid;
    peer_admit(peer);
    return 0;
}
