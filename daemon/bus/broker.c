/* sd-bus's functions that identify or track a sender block until the broker answers. So this file
 * makes the same calls asynchronously. */

#include "daemon/bus/broker.h"

#include <grp.h>
#include <pwd.h>

#include "daemon/bus/call.h"
#include "protocol/dict-bus.h"

#define DBUS_NAME "org.freedesktop.DBus"
#define DBUS_PATH "/org/freedesktop/DBus"
#define PASSWD_SIZE 16384

typedef struct Lookup {
    Peer *peer; /* NULL once the client has disconnected */
    sd_bus_slot *slot;
    Credentials credentials;
    bool has_user, has_groups, on_thread;
} Lookup;

static void lookup_free(Lookup *lookup) {
    if (lookup->peer)
        lookup->peer->lookup = NULL;
    sd_bus_slot_unref(lookup->slot);
    free(lookup->credentials.groups);
    free(lookup);
}

/* A lookup that a thread is working on is left for finish_lookup() to free. */
static void drop_peer(Peer *peer) {
    calls_drop(peer);
    Lookup *lookup = TAKE_PTR(peer->lookup);
    if (lookup) {
        lookup->peer = NULL;
        if (!lookup->on_thread)
            lookup_free(lookup);
    }
    peer_free(peer);
}

void broker_drop_peers(const Connection *connection) {
    LIST_FOREACH (peer, &connection->server->peers, Peer, link)
        if (peer->connection == connection)
            drop_peer(peer);
}

/* Runs on a thread. The broker does not say which group is the primary one. Take the one from the
 * user's passwd entry only if the process has it, so that a task never gets a group that its
 * submitter had given up. */
static void choose_primary_group(void *userdata) {
    Lookup *lookup = userdata;
    Credentials *credentials = &lookup->credentials;
    char buffer[PASSWD_SIZE];
    struct passwd entry, *user = NULL;
    getpwuid_r(credentials->uid, &entry, buffer, sizeof(buffer), &user);

    lookup->has_groups = user || credentials->n_groups > 0;
    if (credentials->n_groups == 0) {
        credentials->gid = user ? user->pw_gid : 0;
        return;
    }
    credentials->gid = credentials->groups[0];
    for (size_t i = 0; user && i < credentials->n_groups; i++)
        if (credentials->groups[i] == user->pw_gid)
            credentials->gid = user->pw_gid;
}

static void finish_lookup(void *userdata) {
    Lookup *lookup = userdata;
    Peer *peer = lookup->peer;
    bool known = lookup->has_user && lookup->has_groups;
    if (peer)
        peer->credentials = TAKE(lookup->credentials, (Credentials){0});
    lookup_free(lookup);
    if (!peer)
        return;

    if (!known) {
        calls_fail(peer, ERROR_ACCESS_DENIED, "the bus does not say who you are", false);
        drop_peer(peer);
        return;
    }
    peer_admit(peer);
    calls_start_waiting(peer);
}

static int read_groups(Credentials *credentials, sd_bus_message *reply) {
    const void *groups;
    size_t size;
    int r;
    if ((r = sd_bus_message_enter_container(reply, 'v', "au")) < 0 ||
        (r = sd_bus_message_read_array(reply, 'u', &groups, &size)) < 0)
        return r;
    free(credentials->groups);
    credentials->groups = memcpy(xcalloc(size, 1), groups, size);
    credentials->n_groups = size / sizeof(gid_t);
    return sd_bus_message_exit_container(reply);
}

static int read_credential(Lookup *lookup, sd_bus_message *reply) {
    const char *key;
    int r = sd_bus_message_read(reply, "s", &key);
    if (r < 0)
        return r;
    if (streq(key, "UnixGroupIDs"))
        return read_groups(&lookup->credentials, reply);
    if (streq(key, "ProcessID"))
        return sd_bus_message_read(reply, "v", "u", &lookup->peer->pid);
    if (!streq(key, "UnixUserID"))
        return sd_bus_message_skip(reply, "v");
    lookup->has_user = true;
    return sd_bus_message_read(reply, "v", "u", &lookup->credentials.uid);
}

static int on_credentials(sd_bus_message *reply, void *userdata, _unused_ sd_bus_error *unused) {
    Lookup *lookup = userdata;
    int r = sd_bus_message_enter_container(reply, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(reply, 'e', "sv")) > 0)
        if ((r = read_credential(lookup, reply)) >= 0)
            r = sd_bus_message_exit_container(reply);

    lookup->has_user &= r >= 0;
    lookup->on_thread = true;
    workers_run_for(lookup->peer->connection->server->lookups, lookup->credentials.uid,
                    choose_primary_group, finish_lookup, lookup);
    return 0;
}

static Peer *find_peer(const Connection *connection, const char *name) {
    LIST_FOREACH (peer, &connection->server->peers, Peer, link)
        if (peer->connection == connection && streq(peer->name, name))
            return peer;
    return NULL;
}

Peer *broker_peer(Connection *connection, sd_bus_message *message) {
    const char *name = sd_bus_message_get_sender(message);
    Peer *peer = name ? find_peer(connection, name) : NULL;
    if (peer || !name)
        return peer;

    peer = peer_new(connection, name);
    Lookup *lookup = peer->lookup = xnew(Lookup);
    lookup->peer = peer;
    if (sd_bus_call_method_async(connection->bus, &lookup->slot, DBUS_NAME, DBUS_PATH, DBUS_NAME,
                                 "GetConnectionCredentials", on_credentials, lookup, "s",
                                 name) >= 0)
        return peer;
    drop_peer(peer);
    return NULL;
}

static int on_name_lost(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    const char *name, *old_owner, *new_owner;
    const char *sender = sd_bus_message_get_sender(message);
    if (!sender || !streq(sender, DBUS_NAME) ||
        sd_bus_message_read(message, "sss", &name, &old_owner, &new_owner) < 0 || *new_owner)
        return 0;
    Peer *peer = find_peer(userdata, name);
    if (peer)
        drop_peer(peer);
    return 0;
}

int broker_connect(Server *server, bool system, Error *error) {
    sd_bus *bus;
    int r = system ? sd_bus_open_system(&bus) : sd_bus_open_user(&bus);
    if (r >= 0) {
        Connection *connection = connection_new(server, bus);
        r = connection_export(connection);
        if (r >= 0)
            r = sd_bus_match_signal(bus, NULL, DBUS_NAME, DBUS_PATH, DBUS_NAME, "NameOwnerChanged",
                                    on_name_lost, connection);
        if (r >= 0)
            r = sd_bus_request_name(bus, BUS_NAME, 0);
        connection->must_close = r < 0;
    }
    if (r < 0)
        return error_set_errno(error, r, "cannot serve on the %s bus", system ? "system" : "user");
    return 0;
}
