#include "daemon/core/controls.h"

#include "daemon/core/calendar.h"
#include "daemon/core/drains.h"
#include "daemon/core/policy.h"
#include "daemon/sched/share.h"

#define NEGLIGIBLE_SHARE 1e-12

static const char *const amount_keys[RESOURCE_COUNTED] = {"cpus", "mem", "gpus"};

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
    bookings_insert(core, &booking);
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
    drains_clear(core);
    bookings_clear(core);

    dict_assign(&core->overrides, from);
    dict_remove(&core->overrides, "controls");
    const char *reason = dict_get_string(&controls, "reason");
    core->drain_reason = reason ? xstrdup(reason) : NULL;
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
