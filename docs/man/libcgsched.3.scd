libcgsched(3) "cgsched @VERSION@"

# NAME

libcgsched - start, watch and steer cgsched's tasks from C

# SYNOPSIS

*#include <cgsched.h>*

*cc* _file.c_ *$(pkg-config --cflags --libs cgsched)*

# DESCRIPTION

A _client_ talks to one scheduler, from outside a task or inside one. A request is
a set of _options_, whose keys are spelled like the flags of *cgsched*(1), and a
reply is a _record_. The header has the prototypes and describes each function.

The library never exits, prints or starts a thread. A client and what was made
from it belong to one thread at a time, and do not carry over a *fork*(2). A call
continues across a restart of the daemon, and takes effect once.

# FUNCTIONS

Clients
	*cgsched_open*, *cgsched_close*, *cgsched_set_autostart*, *cgsched_set_timeout*,
	*cgsched_set_notice_handler*, *cgsched_error_name*, *cgsched_error_message*,
	*cgsched_version*

Options; the first bad value fails the call that is given them
	*cgsched_options_new*, *cgsched_options_new_step*, *cgsched_options_copy*,
	*cgsched_options_free*, *cgsched_options_error*, *cgsched_options_set*,
	*cgsched_options_set_flag*, *cgsched_options_set_int*,
	*cgsched_options_set_double*, *cgsched_options_set_bytes*,
	*cgsched_options_set_strings*, *cgsched_options_set_ids*,
	*cgsched_options_set_fd*, *cgsched_options_set_options*, *cgsched_options_has*,
	*cgsched_options_unset*

Records; what a getter returns lives as long as the reply
	*cgsched_record_free*, *cgsched_record_key*, *cgsched_record_type*,
	*cgsched_record_flag*, *cgsched_record_int*, *cgsched_record_double*,
	*cgsched_record_string*, *cgsched_record_bytes*, *cgsched_record_is_text*, *cgsched_record_strings*,
	*cgsched_record_ids*, *cgsched_record_fd*, *cgsched_record_child*,
	*cgsched_record_count*, *cgsched_record_at*

Starting work
	*cgsched_submit*, *cgsched_submit_one*, *cgsched_run*, *cgsched_exec*,
	*cgsched_exec_signal*, *cgsched_exec_wait*, *cgsched_begin_step*, *cgsched_apply*,
	*cgsched_put*, *cgsched_driver_begin*, *cgsched_driver_end*

Reading
	*cgsched_get*, *cgsched_list*, *cgsched_list_each*, *cgsched_select*,
	*cgsched_count*, *cgsched_overview*, *cgsched_graph*, *cgsched_graph_each*,
	*cgsched_open_log*, *cgsched_resources*, *cgsched_usage*, *cgsched_info*

Waiting, and results
	*cgsched_wait*, *cgsched_fetch*, *cgsched_fetch_each*, *cgsched_result_free*,
	*cgsched_result_id*, *cgsched_result_size*, *cgsched_result_checksum*,
	*cgsched_result_map*, *cgsched_result_fd*

Futures and events, for a program that must not block
	*cgsched_future_new*, *cgsched_future_call*, *cgsched_begin*, *cgsched_future_free*,
	*cgsched_future_fd*, *cgsched_future_check*, *cgsched_future_wait*, *cgsched_fd*,
	*cgsched_process*, *cgsched_events_new*, *cgsched_events_free*,
	*cgsched_events_fd*, *cgsched_events_next*

Steering tasks
	*cgsched_cancel*, *cgsched_pause*, *cgsched_resume*, *cgsched_retry*,
	*cgsched_set*, *cgsched_signal*, *cgsched_clean*, *cgsched_evict*, *cgsched_keep*

The scheduler as a whole
	*cgsched_configure*, *cgsched_drain*, *cgsched_undrain*, *cgsched_drain_with*,
	*cgsched_undrain_with*, *cgsched_reserve*, *cgsched_unreserve*, *cgsched_queues*,
	*cgsched_shares*, *cgsched_reload*, *cgsched_check_settings*, *cgsched_stop*,
	*cgsched_halt*, *cgsched_doctor*

Inside a task
	*cgsched_cancelled*, *cgsched_cancel_token*, *cgsched_resize*

Actors, and their workers
	*cgsched_actor_start*, *cgsched_actor_stop*, *cgsched_actor_reset*,
	*cgsched_actor_list*, *cgsched_call*, *cgsched_worker_new*, *cgsched_worker_free*,
	*cgsched_worker_next*, *cgsched_worker_answer*, *cgsched_worker_fail*,
	*cgsched_worker_finish*, *cgsched_worker_exit_code*, *cgsched_worker_id*,
	*cgsched_worker_cpus*, *cgsched_worker_inputs*, *cgsched_worker_set_wakeup_fd*

Streams of many small tasks
	*cgsched_stream_new*, *cgsched_stream_free*, *cgsched_stream_submit*,
	*cgsched_stream_id*, *cgsched_stream_next*

# RETURN VALUE

A function that returns *int* gives 0 or more on success, and a negative errno on
failure. *cgsched_error_message*() then has a sentence for a person.

*-ENOTCONN*
	The scheduler cannot be reached.

*-EINVAL*, *-ENOENT*, *-EACCES*
	A bad key or value; no such task; another user's task.

*-ERANGE*
	It asks for more than the machine has.

*-ECHILD*, *-ECANCELED*, *-ENODATA*
	There is no result: the task failed, was cancelled, or its result is gone.

*-EALREADY*, *-ELOOP*, *-EDEADLK*, *-ENOSR*
	The wait could never end: it is on the caller, on a task downstream of it, in
	a cycle, or on a task that cannot fit beside those that are blocked.

*-ETIMEDOUT*, *-ESHUTDOWN*
	The time-out passed; the scheduler was halted.

# EXAMPLE

```
#include <cgsched.h>
#include <stdio.h>

int main(void) {
    cgsched_client *client;
    cgsched_result *result = NULL;
    const void *data;
    uint64_t id;
    if (cgsched_open(NULL, 0, &client) < 0)
        return 1;

    cgsched_options *options = cgsched_options_new();
    cgsched_options_set(options, "argv", "expr 40 + 2 >$CGSCHED_RESULT");
    cgsched_options_set_flag(options, "shell", true);
    int r = cgsched_submit_one(client, options, &id);
    if (r < 0 || (r = cgsched_fetch(client, id, &result)) < 0)
        fprintf(stderr, "%s\\n", cgsched_error_message(client));
    else if ((r = cgsched_result_map(result, &data)) >= 0)
        fwrite(data, 1, cgsched_result_size(result), stdout);

    cgsched_result_free(result);
    cgsched_options_free(options);
    cgsched_close(client);
    return r < 0;
}
```

# SEE ALSO

*cgsched*(1), *cgschedd*(8)
