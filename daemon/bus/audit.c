#include "daemon/bus/audit.h"

#include <pwd.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/bus/names.h"

#define RANGES_LOGGED 20

/* The look-up may block, so it is made here only until the cache has the name. */
char *audit_name_of(const Call *call, uid_t uid) {
    const char *cached = names_get(call->server, uid);
    if (cached)
        return xstrdup(cached);
    const struct passwd *user = getpwuid(uid);
    return user ? xstrdup(user->pw_name) : xasprintf("%u", (unsigned)uid);
}

void audit_log(Call *call, const char *format, ...) {
    _cleanup_free_ char *user = audit_name_of(call, call->caller.credentials.uid);
    _cleanup_buffer_ Buffer text = {0}, printable = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    text_append_printable(&printable, text.data, text.size);
    log_info("%s: %s", user, buffer_string(&printable));
}

static void log_owner(Call *call, const Ids *ids, uid_t owner, const AuditEntry *entry) {
    const char *message = dict_get_string(&call->request, "message");
    _cleanup_buffer_ Buffer text = {0};
    buffer_puts(&text, entry->action);
    DICT_FOREACH (change, entry->changes ?: &(Dict){0})
        buffer_printf(&text, " --%s", change.key);
    buffer_puts(&text, ids_count(ids) == 1 ? " task " : " tasks ");
    ids_format(ids, RANGES_LOGGED, &text);
    _cleanup_free_ char *name = audit_name_of(call, owner);
    audit_log(call, "%s of %s%s%s", buffer_string(&text), name, message ? ": " : "", message ?: "");
}

typedef struct Owned {
    uid_t uid;
    Ids ids;
} Owned;

/* Logs a line for each owner but the caller, and appends their tasks to `others`. */
static void log_others(Call *call, const Ids *ids, const AuditEntry *entry, Ids *others) {
    _cleanup_vector_ VECTOR(Owned) owners = {0};
    SPAN_FOREACH (span, call->core, ids) {
        uid_t uid = span.batch->owner->uid;
        if (uid == call->caller.credentials.uid)
            continue;
        size_t i = 0;
        while (i < owners.n && owners.items[i].uid != uid)
            i++;
        if (i == owners.n)
            VECTOR_PUSH(&owners, (Owned){.uid = uid});
        ids_add_range(&owners.items[i].ids, span.range.first, span.range.last);
        ids_add_range(others, span.range.first, span.range.last);
    }
    for (size_t i = 0; i < owners.n; i++) {
        log_owner(call, &owners.items[i].ids, owners.items[i].uid, entry);
        ids_clear(&owners.items[i].ids);
    }
}

void audit_log_selection(Call *call, const char *action) {
    const Dict *request = &call->request;
    _cleanup_buffer_ Buffer ids = {0};
    if (!call->caller.is_admin || !call->server->with.shared || call->ids.n == 0 ||
        !(dict_has(request, "ids") || dict_has(request, "owner") || dict_has(request, "all-users")))
        return;
    ids_format(&call->ids, RANGES_LOGGED, &ids);
    audit_log(call, "%s tasks %s", action, buffer_string(&ids));
}

/* Were their retry not entered, a later cancel by the owner would be taken for the one before. */
static void add_those_with_a_trail(Call *call, const Ids *ids, Ids *found) {
    const Spec *spec = NULL;
    bool has_trail = false;
    TASK_FOREACH (task, call->core, ids) {
        if (TAKE(spec, task->spec) != task->spec)
            has_trail = dict_has(&spec->options, "audit");
        if (has_trail)
            ids_add(found, task_id(task));
    }
}

void audit_tasks(Call *call, const Ids *ids, AuditEntry entry) {
    _cleanup_ids_ Ids others = {0};
    if (call->caller.is_admin && call->server->with.shared)
        log_others(call, ids, &entry, &others);
    entry.message = dict_get_string(&call->request, "message");
    if (streq(entry.action, "retry"))
        add_those_with_a_trail(call, ids, &others);
    if (others.n == 0 && !entry.message)
        return;

    _cleanup_free_ char *user = audit_name_of(call, call->caller.credentials.uid);
    entry.uid = call->caller.credentials.uid;
    entry.user = user;
    ids_normalize(&others);
    oversight_record(call->core, entry.message ? ids : &others, &entry);
}

void audit_cancel(Call *call, const Ids *ids, const Cancel *cancel) {
    audit_tasks(call, ids,
                (AuditEntry){.action = cancel->requeue ? "requeue" : "cancel",
                             .hold = cancel->hold ? HOLD_SET : HOLD_UNCHANGED});
}
