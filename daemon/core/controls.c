#include "daemon/core/controls.h"

#include "daemon/core/policy.h"
#include "daemon/sched/bookings.h"
#include "daemon/sched/share.h"

/* How old the stored shares may grow: after a start or an end, and while tasks only run. */
#define SHARES_LAG USEC_PER_SEC
#define STEADY_SHARES_LAG (60 * USEC_PER_SEC)
#define NEGLIGIBLE_SHARE 1e-12

static const char *const amount_keys[RESOURCE_COUNTED] = {"cpus", "mem", "gpus"};

static void set_text(char **field, const char *text) {
    free(*field);
    *field = text ? xstrdup(text) : NULL;
}

static void changed(Core *core) {
    core->dirty.settings = true;
    core->nothing_fits = false;
}

void core_drain(Core *core, const char *reason) {
    core->drained = reason != NULL;
    set_text(&core->drain_reason, reason);
    changed(core);
}

void core_drain_queue(Core *core, Queue *queue, const char *reason) {
    set_text(&queue->drain_reason, reason);
    changed(core);
}

const char *gpu_drain_reason(const Core *core, const char *uuid) {
    for (size_t i = 0; i < core->drained_gpus.n; i++)
        if (streq(core->drained_gpus.items[i].uuid, uuid))
            return core->drained_gpus.items[i].reason;
    return NULL;
}

void core_drain_gpu(Core *core, const char *uuid, const char *reason) {
    __auto_type drained = &core->drained_gpus;
    const DrainedGpu new = {xstrdup(uuid), reason ? xstrdup(reason) : NULL};
    for (size_t i = drained->n; i-- > 0;)
        if (streq(drained->items[i].uuid, new.uuid)) {
            free(drained->items[i].uuid);
            free(drained->items[i].reason);
            drained->items[i] = drained->items[--drained->n];
        }
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        if (streq(core->machine.gpus[i].uuid, new.uuid))
            core->machine.gpus[i].drained = reason != NULL;
    if (reason)
        VECTOR_PUSH(drained, new);
    else
        free(new.uuid);
    changed(core);
}

/* Refuses it if too much would be booked at a time within its window. */
static int check_booked_at(const Core *core, const Booking *new, usec_t at, Error *error) {
    const Machine *machine = &core->machine;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++) {
        uint64_t sum = booking_amount(machine, new, r), other = 0;
        for (size_t i = 0; i < core->bookings.n && sum > 0; i++) {
            const Booking *booking = &core->bookings.items[i];
            if (booking_covers(booking, at) && booking_amount(machine, booking, r) > 0) {
                sum += booking_amount(machine, booking, r);
                other = booking->id;
            }
        }
        if (sum <= bookable_amount(machine, r))
            continue;
        _cleanup_buffer_ Buffer text = {0};
        pool_describe(machine, r, bookable_amount(machine, r), &text);
        if (other == 0)
            return error_set(error, ERROR_NEVER_FITS, "that is more than the machine's %s",
                             buffer_string(&text));
        return error_set(error, ERROR_CONFLICT,
                         "with booking %" PRIu64 ", that is more than the machine's %s\n"
                         "choose another time, or: cgsched reserve --cancel %" PRIu64,
                         other, buffer_string(&text), other);
    }
    return 0;
}

static void insert_booking(Core *core, const Booking *booking) {
    size_t i = core->bookings.n;
    VECTOR_PUSH(&core->bookings, *booking);
    Booking *all = core->bookings.items;
    for (; i > 0 && all[i - 1].from > booking->from; i--)
        all[i] = all[i - 1];
    all[i] = *booking;
    all[i].reason = booking->reason ? xstrdup(booking->reason) : NULL;
}

int core_book(Core *core, const Booking *booking, uint64_t *ret_id, Error *error) {
    if (booking->until <= MAX(booking->from, core->now.realtime))
        return error_set(error, ERROR_INVALID, "--until must be later than %s",
                         booking->from > core->now.realtime ? "--from" : "now");
    if (booking->amounts[RESOURCE_GPUS] % MILLI != 0)
        return error_set(error, ERROR_INVALID, "only whole GPUs can be booked");
    if (core->bookings.n == LIMIT_BOOKINGS)
        return error_set(error, ERROR_LIMIT, "there can be at most %d bookings", LIMIT_BOOKINGS);

    int r = check_booked_at(core, booking, booking->from, error);
    for (size_t i = 0; r >= 0 && i < core->bookings.n; i++)
        if (booking_covers(booking, core->bookings.items[i].from))
            r = check_booked_at(core, booking, core->bookings.items[i].from, error);
    if (r < 0)
        return r;

    Booking new = *booking;
    new.id = *ret_id = ++core->last_booking;
    new.made_at = core->now.realtime;
    insert_booking(core, &new);
    changed(core);
    return 0;
}

int core_unbook(Core *core, uint64_t id, Error *error) {
    Booking *all = core->bookings.items;
    for (size_t i = 0; i < core->bookings.n; i++)
        if (all[i].id == id) {
            free(all[i].reason);
            memmove(all + i, all + i + 1, (--core->bookings.n - i) * sizeof(Booking));
            changed(core);
            return 0;
        }
    return error_set(error, ERROR_INVALID,
                     "there is no booking %" PRIu64 "\nsee which there are: cgsched reserve", id);
}

void bookings_expire(Core *core) {
    for (size_t i = core->bookings.n; i-- > 0;)
        if (core->bookings.items[i].until <= core->now.realtime)
            core_unbook(core, core->bookings.items[i].id, NULL);
}

usec_t bookings_next_deadline(const Core *core) {
    usec_t next = USEC_INFINITY;
    for (size_t i = 0; i < core->bookings.n; i++) {
        const Booking *booking = &core->bookings.items[i];
        next = MIN(next, booking->is_open ? booking->until : booking->from);
    }
    return next;
}

void shares_advance(Core *core, usec_t elapsed) {
    double decay = share_decay(&core->policy.rules, elapsed);
    for (size_t i = 0; i < core->all_owners.n; i++) {
        Owner *owner = core->all_owners.items[i];
        double share =
            core->policy.rules.half_life > 0 ? dominant_share(&core->machine, &owner->used) : 0;
        owner->past_share = share + (owner->past_share - share) * decay;
        owner->rounded_past = share_round(&core->policy.rules, owner->past_share);
    }
}

void shares_flush(Core *core) {
    core->shares_stored_at = core->now.monotonic;
    core->shares_changed = false;
    core->dirty.settings |= core->policy.rules.half_life > 0;
}

void shares_review(Core *core) {
    usec_t lag = core->shares_changed             ? SHARES_LAG
                 : list_is_empty(&core->attempts) ? USEC_INFINITY
                                                  : STEADY_SHARES_LAG;
    if (core->now.monotonic - core->shares_stored_at >= lag)
        shares_flush(core);
}

static void save_drain(const char *key, const char *name, const char *reason, Dict *array) {
    _cleanup_dict_ Dict item = {0};
    dict_add_string(&item, key, name);
    dict_add_string(&item, "reason", reason);
    if (reason)
        dict_push(array, &item);
}

static void save_booking(const Booking *booking, Dict *array) {
    _cleanup_dict_ Dict item = {0};
    dict_add_uint(&item, "id", booking->id);
    dict_add_uint(&item, "from", booking->from);
    dict_add_uint(&item, "until", booking->until);
    dict_add_uint(&item, "made_at", booking->made_at);
    dict_add_uint(&item, "for", booking->uid);
    dict_add_uint(&item, "made_by", booking->made_by);
    dict_add_string(&item, "reason", booking->reason);
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        dict_add_uint(&item, amount_keys[r], booking->amounts[r]);
    dict_push(array, &item);
}

static void save_share(const Owner *owner, Dict *array) {
    _cleanup_dict_ Dict item = {0};
    dict_add_uint(&item, "uid", owner->uid);
    dict_add_double(&item, "share", owner->past_share);
    if (owner->past_share > NEGLIGIBLE_SHARE)
        dict_push(array, &item);
}

void controls_save(const Core *core, Dict *out) {
    _cleanup_dict_ Dict controls = {0}, drains = {0}, bookings = {0}, shares = {0};
    for (size_t i = 0; i < core->drained_gpus.n; i++)
        save_drain("gpu", core->drained_gpus.items[i].uuid, core->drained_gpus.items[i].reason,
                   &drains);
    for (size_t i = 0; i < core->queues.n; i++)
        save_drain("queue", core->queues.items[i]->name, core->queues.items[i]->drain_reason,
                   &drains);
    for (size_t i = 0; i < core->bookings.n; i++)
        save_booking(&core->bookings.items[i], &bookings);
    for (size_t i = 0; i < core->all_owners.n; i++)
        save_share(core->all_owners.items[i], &shares);

    dict_add_string(&controls, "reason", core->drain_reason);
    dict_add_array(&controls, "drains", &drains);
    dict_add_array(&controls, "bookings", &bookings);
    dict_add_uint(&controls, "last_booking", core->last_booking);
    dict_add_array(&controls, "shares", &shares);
    dict_add_uint(&controls, "at", core->now.realtime);
    dict_assign(out, &core->overrides);
    dict_add_dict(out, "controls", &controls);
    must(dict_status(out));
}

static void restore_drain(Core *core, const Dict *item) {
    const char *reason = dict_get_string(item, "reason");
    if (dict_get_string(item, "gpu"))
        core_drain_gpu(core, dict_get_string(item, "gpu"), reason);
    else if (dict_get_string(item, "queue"))
        core_drain_queue(core, core_queue(core, dict_get_string(item, "queue")), reason);
}

static void restore_booking(Core *core, const Dict *item) {
    Booking booking = {
        .id = dict_get_uint(item, "id", 0),
        .from = dict_get_uint(item, "from", 0),
        .until = dict_get_uint(item, "until", 0),
        .made_at = dict_get_uint(item, "made_at", 0),
        .uid = (uid_t)dict_get_uint(item, "for", NO_USER),
        .made_by = (uid_t)dict_get_uint(item, "made_by", 0),
        .reason = (char *)dict_get_string(item, "reason"),
    };
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        booking.amounts[r] = dict_get_uint(item, amount_keys[r], 0);
    insert_booking(core, &booking);
}

static void restore_share(Core *core, const Dict *item, double decay) {
    DictEntry entry;
    double share = dict_find(item, "share", &entry) ? dict_entry_double(&entry, 0) : 0;
    if (share > 0)
        core_owner(core, (uid_t)dict_get_uint(item, "uid", 0))->past_share = share * decay;
}

/* A later row of the store replaces an earlier one whole. */
void controls_restore(Core *core, const Dict *from) {
    bool was_dirty = core->dirty.settings;
    const Dict controls = dict_get_dict(from, "controls");
    controls_free(core);
    for (size_t i = 0; i < core->queues.n; i++)
        set_text(&core->queues.items[i]->drain_reason, NULL);
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        core->machine.gpus[i].drained = false;

    dict_assign(&core->overrides, from);
    dict_remove(&core->overrides, "controls");
    set_text(&core->drain_reason, dict_get_string(&controls, "reason"));
    core->last_booking = dict_get_uint(&controls, "last_booking", 0);
    usec_t away = saturating_sub(core->now.realtime, dict_get_uint(&controls, "at", 0));
    const Dict drains = dict_get_dict(&controls, "drains"),
               bookings = dict_get_dict(&controls, "bookings"),
               shares = dict_get_dict(&controls, "shares");
    DICT_FOREACH (entry, &drains) {
        const Dict item = dict_entry_dict(&entry);
        restore_drain(core, &item);
    }
    DICT_FOREACH (entry, &bookings) {
        const Dict item = dict_entry_dict(&entry);
        restore_booking(core, &item);
    }
    DICT_FOREACH (entry, &shares) {
        const Dict item = dict_entry_dict(&entry);
        restore_share(core, &item, share_decay(&core->policy.rules, away));
    }
    core->dirty.settings = was_dirty;
}

void controls_free(Core *core) {
    for (size_t i = 0; i < core->drained_gpus.n; i++) {
        free(core->drained_gpus.items[i].uuid);
        free(core->drained_gpus.items[i].reason);
    }
    for (size_t i = 0; i < core->bookings.n; i++)
        free(core->bookings.items[i].reason);
    VECTOR_CLEAR(&core->drained_gpus);
    VECTOR_CLEAR(&core->bookings);
    set_text(&core->drain_reason, NULL);
}
