/* The methods that book a part of the machine for a window of time. */

#include "daemon/sched/bookings.h"
#include "daemon/bus/audit.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/core/calendar.h"

static void describe_booking(const Booking *booking, Dict *out) {
    const uint64_t *amounts = booking->amounts;
    dict_add_uint(out, "id", booking->id);
    dict_add_double(out, "begin", usec_to_seconds(booking->from));
    dict_add_double(out, "until", usec_to_seconds(booking->until));
    if (amounts[RESOURCE_CPUS] > 0)
        dict_add_double(out, "cpus", (double)amounts[RESOURCE_CPUS] / MILLI);
    if (amounts[RESOURCE_MEMORY] > 0)
        dict_add_uint(out, "memory", amounts[RESOURCE_MEMORY]);
    if (amounts[RESOURCE_GPUS] > 0)
        dict_add_uint(out, "gpus", amounts[RESOURCE_GPUS] / MILLI);
    if (booking->uid != NO_USER)
        dict_add_uint(out, "for", booking->uid);
    dict_add_uint(out, "made_by", booking->made_by);
    dict_add_text(out, "reason", booking->reason);
}

void bookings_describe(const Core *core, Dict *reply) {
    _cleanup_dict_ Dict bookings = {0};
    for (size_t i = 0; i < core->bookings.n; i++) {
        _cleanup_dict_ Dict item = {0};
        describe_booking(&core->bookings.items[i], &item);
        dict_push(&bookings, &item);
    }
    dict_add_array(reply, "bookings", &bookings);
}

/* Those that run already are not stopped for a booking, so whoever makes it must know of them. */
static void add_overrunning(const Core *core, const Checkpoint *point, Dict *reply) {
    const Booking *booking = point->booking;
    _cleanup_ids_ Ids ids = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        bool competes = booking_is_whole(booking);
        for (Resource r = 0; r < RESOURCE_COUNTED; r++)
            competes |= booking->amounts[r] > 0 && attempt->allocated.of[r] > 0 &&
                        point->taken[r] > bookable_amount(&core->machine, r);
        if (competes && executor_traits[attempt->executor_kind].holds_resources &&
            attempt->uid != booking->uid && attempt->preempt_mode != PREEMPT_REQUEUE &&
            attempt->leaving != PREEMPT_REQUEUE && attempt_latest_end(core, attempt) > point->at)
            ids_add(&ids, attempt->id);
    }
    ids_normalize(&ids);
    dict_add_ids(reply, "overrunning", &ids);
}

static void log_booking(Call *call, uint64_t id, const Booking *booking) {
    _cleanup_free_ char *user = booking->uid == NO_USER ? NULL : audit_name_of(call, booking->uid);
    _cleanup_buffer_ Buffer what = {0};
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if (booking->amounts[r] > 0) {
            buffer_puts(&what, what.size > 0 ? " and " : "");
            pool_describe(&call->core->machine, r, booking->amounts[r], &what);
        }
    audit_log(call, "reserve booking %" PRIu64 ", %s for %s, begins in %s and lasts %s%s%s", id,
              what.data ?: "the whole machine", user ?: "nobody",
              format_duration(booking->from - call->core->now.realtime).text,
              format_duration(booking->until - booking->from).text, booking->reason ? ": " : "",
              booking->reason ?: "");
}

int method_reserve(Call *call) {
    static const char *const keys[RESOURCE_COUNTED] = {"cpus", "mem", "gpus"};
    const Dict *request = &call->request;
    Core *core = call->core;
    Booking booking = {
        .from = MAX(dict_get_uint(request, "begin", 0), core->now.realtime),
        .until = dict_get_uint(request, "until", 0),
        .uid = (uid_t)dict_get_uint(request, "for", NO_USER),
        .made_by = call->caller.credentials.uid,
        .reason = (char *)dict_get_string(request, "reason"),
    };
    if (!dict_has(request, "until"))
        return error_set(&call->error, ERROR_INVALID, "a booking needs an end: give --until");
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if ((booking.amounts[r] = dict_get_uint(request, keys[r], 0)) == 0 &&
            dict_has(request, keys[r]))
            return error_set(&call->error, ERROR_INVALID,
                             "--%s 0 books nothing\nto book the whole machine, give no amount",
                             keys[r]);

    uint64_t id;
    int r = core_book(core, &booking, &id, &call->error);
    if (r < 0)
        return r;
    _cleanup_vector_ Outlook outlook = {0};
    outlook_build(core, &outlook);
    for (size_t i = 0; i < outlook.n; i++)
        if (outlook.items[i].booking->id == id) {
            describe_booking(outlook.items[i].booking, &call->reply);
            add_overrunning(core, &outlook.items[i], &call->reply);
        }
    log_booking(call, id, &booking);
    return CALL_DONE;
}

int method_unreserve(Call *call) {
    uint64_t id = dict_get_uint(&call->request, "id", 0);
    int r = core_unbook(call->core, id, &call->error);
    if (r >= 0)
        audit_log(call, "cancel booking %" PRIu64, id);
    return r;
}
