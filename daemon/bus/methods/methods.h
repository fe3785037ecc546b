/* The methods of the interface. docs/reference/dbus.md describes each. */
#pragma once

#include "daemon/bus/selection.h"

#define OPTIONS_TASK (OPTIONS_MUTABLE | OPTIONS_FIXED | OPTIONS_EDGES)

/* table.c. The last entry has no name. */
extern const Method bus_methods[];

/* submit.c, apply.c */
CallStep method_submit, method_put, method_attach, method_start_actor, method_apply;
/* Reads the sweep's values into a normalized submit, and adds the tasks that staging it looks at.
 */
int submit_prepare(Call *call, Dict *request, Needs *needs);
/* Checks a prepared submit and stages its tasks in the core, to be committed or dropped. */
int submit_stage(Call *call, Dict *request, Ids *ids);
/* Finds the driver that the request names. *ret is NULL if it names none. */
int submit_find_driver(Call *call, Driver **ret);
/* Commits the staged tasks, which `ids` lists. The caller then calls core_settle(). */
void submit_commit(Call *call, Driver *driver, const Ids *ids);

/* list.c, log.c, overview.c */
CallStep method_list, method_select, method_count, method_graph, method_open_log, method_overview;
void counts_add_to(Dict *dict, const uint64_t counts[STATE_COUNT]);
/* Counts all tasks by state, archived ones included. */
void counts_add_all_to(Dict *dict, const Core *core);

/* exec.c */
CallStep method_exec, method_begin_step;

/* usage.c */
CallStep method_usage;

/* wait.c, fetch.c, collect.c */
CallStep method_wait, method_token, method_resize, method_fetch, method_collect;
/* Fails the call with the error of a task that did not succeed. */
int fetch_error(Call *call, const Task *task);

/* cancel.c */
CallStep method_cancel, method_halt, method_begin_driver, method_end_driver;
int cancel_from_request(Call *call, const Dict *request, Cancel *ret);
/* Replies with the table once its tasks are gone. */
int cancel_reply(Call *call, CancelTable *table);

/* change.c */
CallStep method_pause, method_resume, method_retry, method_set, method_signal, method_clean,
    method_evict, method_keep;
/* Reads the request's selection, and goes on as call_select() does. */
int select_to_change(Call *call, bool only_unfinished, CallStep *next);
/* Normalizes the request's "changes". */
int changes_from_request(const Dict *request, Dict *changes, Error *error);

/* actor.c */
CallStep method_stop_actor, method_reset_actor, method_list_actors;

/* admin.c */
CallStep method_info, method_resources, method_configure, method_drain, method_undrain, method_stop,
    method_reload;

/* queues.c, bookings.c */
CallStep method_queues, method_shares, method_reserve, method_unreserve;
void bookings_describe(const Core *core, Dict *reply);

/* subscribe.c */
CallStep method_subscribe, method_unsubscribe;
