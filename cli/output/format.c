#include "cli/output/format.h"

#include <pwd.h>

#include "base/text.h"

void record_ids(const cgsched_record *record, const char *key, Ids *ids) {
    size_t n;
    const cgsched_range *ranges = cgsched_record_ids(record, key, &n);
    for (size_t i = 0; i < n; i++)
        ids_add_range(ids, ranges[i].first, ranges[i].last);
    if (ids->failed)
        out_of_memory();
}

void options_add_ids(cgsched_options *options, const char *key, const Ids *ids) {
    _cleanup_free_ cgsched_range *ranges = xcalloc(ids->n + 1, sizeof(cgsched_range));
    for (size_t i = 0; i < ids->n; i++)
        ranges[i] = (cgsched_range){ids->ranges[i].first, ids->ranges[i].last};
    cgsched_options_set_ids(options, key, ranges, ids->n);
}

void format_ids(const cgsched_record *record, const char *key, size_t max_ranges, Buffer *out) {
    _cleanup_ids_ Ids ids = {0};
    record_ids(record, key, &ids);
    ids_format(&ids, max_ranges, out);
}

/* Quotes a word for a shell, but not for braces alone, so that a sweep's placeholders stay
 * readable. */
static void append_word(Buffer *out, const char *word) {
    _cleanup_free_ char *plain = xstrdup(word);
    for (char *p = plain; !strchr(word, ',') && (p = strpbrk(p, "{}"));)
        *p = '_';
    if (text_is_shell_safe(plain))
        buffer_puts(out, word);
    else
        text_append_shell_word(out, word);
}

void format_command(const cgsched_record *task, Buffer *out) {
    const char *const *argv = cgsched_record_strings(task, "argv");
    const char *actor = cgsched_record_string(task, "actor");
    if (!argv[0] && actor)
        buffer_printf(out, "(a call to %s)", actor);
    else if (!argv[0] && streq(cgsched_record_string(task, "kind") ?: "", "file"))
        buffer_puts(out, "(a stored file)");
    else if (argv[0] && argv[1] && argv[2] && !argv[3] && streq(argv[0], "/bin/sh") &&
             streq(argv[1], "-c"))
        buffer_puts(out, argv[2]);
    else
        for (size_t i = 0; argv[i]; i++) {
            buffer_puts(out, i > 0 ? " " : "");
            append_word(out, argv[i]);
        }
}

const State counted_states[STATE_COUNT] = {STATE_RUNNING, STATE_CANCELLING, STATE_READY,
                                           STATE_WAITING, STATE_PAUSED,     STATE_DONE,
                                           STATE_FAILED,  STATE_CANCELLED};

void format_counts(const cgsched_record *counts, Buffer *out) {
    const char *separator = "";
    for (size_t i = 0; i < STATE_COUNT; i++) {
        int64_t n = cgsched_record_int(counts, state_names[counted_states[i]], 0);
        if (n > 0)
            buffer_printf(out, "%s%" PRId64 " %s", TAKE(separator, ", "), n,
                          state_names[counted_states[i]]);
    }
}

Formatted format_seconds(double seconds) {
    return format_duration((usec_t)(MAX(MIN(seconds, 1e12), 0) * USEC_PER_SEC));
}

Formatted format_moment(double moment) {
    Formatted out = {""};
    struct tm local;
    if (localtime_r(&(time_t){(time_t)moment}, &local))
        strftime(out.text, sizeof(out.text), "%F %T", &local);
    return out;
}

typedef struct KnownUser {
    int64_t uid;
    Formatted name; /* empty while the entry is unused */
} KnownUser;

static KnownUser *known_user(int64_t uid) {
    static KnownUser users[128];
    return &users[(uint64_t)uid % ELEMENTSOF(users)];
}

void format_learn_user(int64_t uid, const char *name) {
    KnownUser *known = known_user(uid);
    known->uid = uid;
    if (name)
        snprintf(known->name.text, sizeof(known->name.text), "%s", name);
    else
        snprintf(known->name.text, sizeof(known->name.text), "%" PRId64, uid);
}

Formatted format_user(int64_t uid) {
    const KnownUser *known = known_user(uid);
    if (known->uid != uid || !*known->name.text) {
        const struct passwd *user = getpwuid((uid_t)uid);
        format_learn_user(uid, user ? user->pw_name : NULL);
    }
    return known->name;
}

State task_state(const cgsched_record *task) {
    return (State)MAX(text_index(state_names, cgsched_record_string(task, "state") ?: ""), 0);
}

State sweep_state(const cgsched_record *counts) {
    for (size_t i = 0; i < STATE_COUNT; i++)
        if (cgsched_record_int(counts, state_names[states_by_interest[i]], 0) > 0)
            return states_by_interest[i];
    return STATE_DONE;
}

Reason task_reason(const cgsched_record *task) {
    return (Reason)MAX(text_index(reason_names, cgsched_record_string(task, "reason") ?: ""), 0);
}

Colour state_colour(State state) {
    static const Colour colours[STATE_COUNT] = {
        [STATE_WAITING] = COLOUR_BLUE,       [STATE_READY] = COLOUR_YELLOW,
        [STATE_RUNNING] = COLOUR_CYAN,       [STATE_PAUSED] = COLOUR_MAGENTA,
        [STATE_CANCELLING] = COLOUR_MAGENTA, [STATE_DONE] = COLOUR_GREEN,
        [STATE_FAILED] = COLOUR_RED,         [STATE_CANCELLED] = COLOUR_DIM,
    };
    return colours[state];
}

double task_elapsed(const cgsched_record *task) {
    double started = cgsched_record_double(task, "started_at", -1);
    double now = usec_to_seconds(clock_now(CLOCK_REALTIME));
    return started < 0 ? -1 : MAX(cgsched_record_double(task, "ended_at", now) - started, 0);
}

void format_value(const cgsched_record *record, const char *key, size_t max_ranges, Buffer *out) {
    const cgsched_record *child = cgsched_record_child(record, key);
    const char *const *strings = cgsched_record_strings(record, key);
    const char *name;

    switch (cgsched_record_type(record, key)) {
    case CGSCHED_FLAG:
        buffer_puts(out, cgsched_record_flag(record, key) ? "yes" : "no");
        break;
    case CGSCHED_INT:
    case CGSCHED_DOUBLE:
        buffer_printf(out, "%.16g", cgsched_record_double(record, key, 0));
        break;
    case CGSCHED_STRING:
        buffer_puts(out, cgsched_record_string(record, key));
        break;
    case CGSCHED_STRINGS:
        for (size_t i = 0; strings[i]; i++)
            buffer_printf(out, "%s%s", i > 0 ? ", " : "", strings[i]);
        break;
    case CGSCHED_RECORD:
        for (size_t i = 0; (name = cgsched_record_key(child, i)); i++) {
            buffer_printf(out, "%s%s%s", i > 0 ? ", " : "", name, *name ? "=" : "");
            format_value(child, name, max_ranges, out);
        }
        break;
    default:
        format_ids(record, key, max_ranges, out);
    }
}
