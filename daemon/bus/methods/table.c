/* The name, handler, flags and accepted options of each method. */

#include "daemon/bus/methods/methods.h"

#define ADDS (METHOD_CHANGES | METHOD_ADDS)
#define WAITS (METHOD_WAITS | METHOD_COUNTS_CLEANED)
#define ADMINISTERS (METHOD_CHANGES | METHOD_ADMIN)

const Method bus_methods[] = {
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
    {"Select", method_select, METHOD_COUNTS_CLEANED, {OPTIONS_SELECT, {0}}},
    {"Count", method_count, 0, {OPTIONS_SELECT, {0}}},
    {"Overview", method_overview, 0, {OPTIONS_SELECT, {"limit", "sparse", "fields"}}},
    {"Graph", method_graph, 0, {OPTIONS_SELECT, {"from", "limit"}}},
    {"OpenLog", method_open_log, 0, {0, {"id", "stream", "attempt"}}},
    {"Resources", method_resources, 0, {0}},
    {"Usage", method_usage, 0, {0, {"since", "until", "by", "owner", "queue"}}},
    {"Queues", method_queues, 0, {0}},
    {"Shares", method_shares, 0, {0}},
    {"Info", method_info, 0, {0}},

    {"Wait", method_wait, WAITS, {OPTIONS_SELECT, {"any", "timeout", "passive"}}},
    {"Fetch", method_fetch, WAITS, {OPTIONS_SELECT, {"timeout", "passive"}}},

    {"Cancel",
     method_cancel,
     METHOD_CHANGES,
     {OPTIONS_SELECT | OPTIONS_CANCEL, {"no-wait", "token", "message"}}},
    {"Pause", method_pause, METHOD_CHANGES, {OPTIONS_SELECT, {"message"}}},
    {"Resume", method_resume, METHOD_CHANGES, {OPTIONS_SELECT, {"message"}}},
    {"Retry",
     method_retry,
     METHOD_CHANGES,
     {OPTIONS_SELECT, {"changes", "hold", "token", "message"}}},
    {"Set", method_set, METHOD_CHANGES, {OPTIONS_SELECT, {"changes", "message"}}},
    {"Signal", method_signal, METHOD_CHANGES, {OPTIONS_SELECT, {"signal", "main", "message"}}},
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

    {"Configure", method_configure, ADMINISTERS, {0, {"cpus", "mem", "resource"}}},
    {"Drain", method_drain, ADMINISTERS, {0, {"gpu", "queue", "reason"}}},
    {"Undrain", method_undrain, ADMINISTERS, {0, {"gpu", "queue"}}},
    {"Reload", method_reload, ADMINISTERS, {0}},
    {"Reserve",
     method_reserve,
     ADMINISTERS,
     {0, {"begin", "until", "cpus", "mem", "gpus", "for", "reason"}}},
    {"Unreserve", method_unreserve, ADMINISTERS, {0, {"id"}}},
    {"Stop", method_stop, ADMINISTERS, {0}},
    {"Halt", method_halt, ADMINISTERS, {0, {"force", "grace"}}},

    {"Subscribe", method_subscribe, 0, {0}},
    {"Unsubscribe", method_unsubscribe, 0, {0}},
    {0},
};
