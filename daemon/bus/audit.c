#include "daemon/bus/audit.h"

#include <pwd.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/bus/names.h"

#define RANGES_LOGGED 20

/* The look-up may block, so it is made here only until the cache has the name. */
static char *name_of(const Call *call) {
    uid_t uid = call->caller.credentials.uid;
    const char *cached = names_get(call->server, uid);
    if (cached)
        return xstrdup(cached);
    const struct passwd *user = getpwuid(uid);
    return user ? xstrdup(user->pw_name) : xasprintf("%u", (unsigned)uid);
}

void audit_log(Call *call, const char *format, ...) {
    _cleanup_free_ char *user = name_of(call);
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
    audit_log(call, "%s of user %u%s%s", buffer_string(&text), (unsigned)owner, message ? ": " : "",
              message ?: "");
}

/* Logs a line for each stretch of tasks that have one owner, and appends them to `others`. */
static void log_others(Call *call, const Ids *ids, const AuditEntry *entry, Ids *others) {
    _cleanup_ids_ Ids stretch = {0};
    uid_t owner = 0;
    SPAN_FOREACH (span, call->core, ids) {
        if (span.batch->owner->uid == call->caller.credentials.uid)
            continue;
        if (stretch.n > 0 && span.batch->owner->uid != owner) {
            log_owner(call, &stretch, owner, entry);
            ids_clear(&stretch);
        }
        owner = span.batch->owner->uid;
        ids_add_range(&stretch, span.range.first, span.range.last);
        ids_add_range(others, span.range.first, span.range.last);
    }
    if (stretch.n > 0)
        log_owner(call, &stretch, owner, entry);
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

void audit_tasks(Call *call, const Ids *ids, AuditEntry entry) {
    _cleanup_ids_ Ids others = {0};
    if (call->caller.is_admin && call->server->with.shared)
        log_others(call, ids, &entry, &others);
    entry.message = dict_get_string(&call->request, "message");
    if (others.n == 0 && !entry.message)
        return;

    _cleanup_free_ char *user = name_of(call);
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
