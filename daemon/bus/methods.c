#include "daemon/bus/methods.h"

#include "daemon/bus/broker.h"
#include "daemon/bus/signals.h"
#include "protocol/dict-bus.h"

#define ADDS (METHOD_CHANGES | METHOD_ADDS)
#define RULES (METHOD_CHANGES | METHOD_ADMIN)

static const Method methods[] = {
    {"Submit",
     method_submit,
     ADDS,
     {OPTIONS_TASK | OPTIONS_SWEEP | OPTIONS_SUBMIT | OPTIONS_STDIO, {0}}},
    {"Apply",
     method_apply,
     ADDS,
     {0, {"steps", "environ", "cwd", "folder", "umask", "token", "driver", "dry-run"}}},
    {"Put", method_put, ADDS, {0, {"fd", "name", "group", "token", "driver"}}},
    {"Attach", method_attach, 0, {OPTIONS_STDIO, {"id"}}},
    {"BeginDriver", method_begin_driver, METHOD_CHANGES, {0}},
    {"EndDriver", method_end_driver, METHOD_CHANGES, {0, {"driver"}}},

    {"List", method_list, 0, {OPTIONS_SELECT, {"from", "limit", "reverse", "fields"}}},
    {"Select", method_select, 0, {OPTIONS_SELECT, {0}}},
    {"Count", method_count, 0, {OPTIONS_SELECT, {0}}},
    {"Overview", method_overview, 0, {OPTIONS_SELECT, {"limit", "sparse"}}},
    {"Graph", method_graph, 0, {OPTIONS_SELECT, {"from", "limit"}}},
    {"OpenLog", method_open_log, 0, {0, {"id", "stream", "attempt"}}},
    {"Resources", method_resources, 0, {0}},
    {"Info", method_info, 0, {0}},

    {"Wait", method_wait, METHOD_WAITS, {OPTIONS_SELECT, {"any", "timeout", "passive"}}},
    {"Fetch", method_fetch, METHOD_WAITS, {OPTIONS_SELECT, {"timeout", "passive"}}},

    {"Cancel",
     method_cancel,
     METHOD_CHANGES,
     {OPTIONS_SELECT | OPTIONS_CANCEL, {"no-wait", "token"}}},
    {"Pause", method_pause, METHOD_CHANGES, {OPTIONS_SELECT, {0}}},
    {"Resume", method_resume, METHOD_CHANGES, {OPTIONS_SELECT, {0}}},
    {"Retry", method_retry, METHOD_CHANGES, {OPTIONS_SELECT, {"changes", "hold", "token"}}},
    {"Set", method_set, METHOD_CHANGES, {OPTIONS_SELECT, {"changes"}}},
    {"Signal", method_signal, METHOD_CHANGES, {OPTIONS_SELECT, {"signal", "main"}}},
    {"Clean", method_clean, METHOD_CHANGES, {OPTIONS_SELECT, {0}}},
    {"Evict", method_evict, METHOD_CHANGES, {OPTIONS_SELECT, {0}}},
    {"Keep", method_keep, METHOD_CHANGES, {OPTIONS_SELECT, {"release"}}},
    {"Token", method_token, METHOD_IN_TASK, {0, {"wait"}}},
    {"Resize", method_resize, METHOD_CHANGES | METHOD_IN_TASK, {0, {"cpus"}}},

    {"StartActor",
     method_start_actor,
     ADDS,
     {OPTIONS_TASK | OPTIONS_ACTOR, {"environ", "token", "driver", "dry-run"}}},
    {"StopActor", method_stop_actor, METHOD_CHANGES, {0, {"actor", "force", "grace", "owner"}}},
    {"ResetActor", method_reset_actor, METHOD_CHANGES, {0, {"actor", "worker", "owner"}}},
    {"ListActors", method_list_actors, 0, {0}},

    {"Configure", method_configure, RULES, {0, {"cpus", "mem", "resource"}}},
    {"Drain", method_drain, RULES, {0}},
    {"Undrain", method_undrain, RULES, {0}},
    {"Stop", method_stop, RULES, {0}},
    {"Halt", method_halt, RULES, {0, {"force", "grace"}}},

    {"Subscribe", method_subscribe, 0, {0}},
    {"Unsubscribe", method_unsubscribe, 0, {0}},
};

static const Method *find_method(const char *name) {
    for (size_t i = 0; i < ELEMENTSOF(methods); i++)
        if (streq(methods[i].name, name))
            return &methods[i];
    return NULL;
}

const Method *method_called_by(sd_bus_message *message) {
    if (sd_bus_message_is_method_call(message, BUS_INTERFACE, NULL) <= 0 ||
        !streq(sd_bus_message_get_path(message), BUS_PATH) ||
        sd_bus_message_has_signature(message, "a{sv}") <= 0)
        return NULL;
    return find_method(sd_bus_message_get_member(message));
}

static int on_call(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    Connection *connection = userdata;
    Peer *peer = connection->peer ? connection->peer : broker_peer(connection, message);
    if (!peer)
        return -EACCES;
    call_begin(peer, find_method(sd_bus_message_get_member(message)), message);
    return 1;
}

sd_bus_vtable *methods_vtable(void) {
    sd_bus_vtable *vtable = xcalloc(ELEMENTSOF(methods) + SIGNAL_COUNT + 2, sizeof(*vtable));
    sd_bus_vtable *entry = vtable;

    *entry++ = (sd_bus_vtable)SD_BUS_VTABLE_START(0);
    for (size_t i = 0; i < ELEMENTSOF(methods); i++)
        *entry++ = (sd_bus_vtable)SD_BUS_METHOD_WITH_NAMES(
            methods[i].name, "a{sv}", SD_BUS_PARAM(request), "a{sv}", SD_BUS_PARAM(reply), on_call,
            SD_BUS_VTABLE_UNPRIVILEGED);
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
        *entry++ = (sd_bus_vtable)SD_BUS_SIGNAL_WITH_NAMES(
            signal_names[signal], "tsa(tt)",
            SD_BUS_PARAM(sequence) SD_BUS_PARAM(detail) SD_BUS_PARAM(ids), 0);
    *entry = (sd_bus_vtable)SD_BUS_VTABLE_END;
    return vtable;
}
