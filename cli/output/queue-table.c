#include "cli/output/queue-table.h"

#include "cli/output/format.h"
#include "cli/output/message.h"
#include "cli/output/table.h"

#define SUBMITS_SHOWN 15 /* unfinished submits, and as many ended ones */
#define FAILURES_SHOWN 3 /* under a folded sweep */

static const Column columns[] = {
    {.title = "ID", .right = true},
    {.title = "STATE"},
    {.title = "USER", .optional = true},
    {.title = "GROUP", .optional = true, .shrinks = true},
    {.title = "NAME", .optional = true, .shrinks = true},
    {.title = "TIME", .optional = true, .right = true},
    {.title = "COMMAND", .shrinks = true},
    {.title = "NOTE", .optional = true, .shrinks = true, .favoured = true},
};

static cgsched_options *row_request(const cgsched_options *selection) {
    static char *const fields[] = {"id",      "state",      "uid",      "group", "name",  "argv",
                                   "message", "started_at", "ended_at", "kind",  "actor", NULL};
    cgsched_options *request = xoptions(selection);
    cgsched_options_set_strings(request, "fields", fields);
    return request;
}

/* Adds the cells from STATE to COMMAND, which are the same for a task and for a submit. */
static void add_description(Table *table, const cgsched_record *record, State state,
                            double elapsed) {
    _cleanup_buffer_ Buffer command = {0};
    int64_t uid = cgsched_record_int(record, "uid", geteuid());
    format_command(record, &command);

    table_add(table, state_colour(state), state_names[state]);
    table_add(table, COLOUR_NONE, uid == geteuid() ? NULL : format_user(uid).text);
    table_add(table, COLOUR_NONE, cgsched_record_string(record, "group"));
    table_add(table, COLOUR_NONE, cgsched_record_string(record, "name"));
    table_add(table, COLOUR_NONE, elapsed < 0 ? NULL : format_seconds(elapsed).text);
    table_add(table, COLOUR_NONE, command.data);
}

static int add_task(const cgsched_record *task, void *table) {
    State state = task_state(task);
    const char *note = cgsched_record_string(task, "message") ?: "";
    if (streq(note, state_names[state]) ||
        (state == STATE_DONE && streq(note, "exited with code 0")))
        note = "";
    table_addf(table, COLOUR_NONE, "%" PRIu64, task_id(task));
    add_description(table, task, state, task_elapsed(task));
    table_addf(table, state == STATE_FAILED ? COLOUR_RED : COLOUR_NONE, "%.*s",
               (int)strcspn(note, "\n"), note);
    return ferror(stdout);
}

int print_tasks(cgsched_client *client, const cgsched_options *selection) {
    _cleanup_table_ Table table = TABLE_OF(columns);
    _cleanup_options_ cgsched_options *request = row_request(selection);
    return cgsched_list_each(client, request, add_task, &table);
}

static void add_folded(Table *table, const cgsched_record *submit) {
    _cleanup_buffer_ Buffer ids = {0}, note = {0};
    const cgsched_record *counts = cgsched_record_child(submit, "counts");
    const char *why = cgsched_record_string(submit, "message");
    format_ids(submit, "ids", 2, &ids);
    format_counts(counts, &note);
    if (why)
        buffer_printf(&note, "; %s", why);

    table_add(table, COLOUR_NONE, ids.data);
    add_description(table, submit, sweep_state(counts), -1);
    table_add(table, COLOUR_NONE, note.data);
}

static int add_failures(Table *table, cgsched_client *client, const cgsched_record *submit) {
    _cleanup_ids_ Ids ids = {0};
    _cleanup_record_ cgsched_record *page = NULL;
    int64_t failed = cgsched_record_int(cgsched_record_child(submit, "counts"), "failed", 0);
    if (failed == 0)
        return 0;

    record_ids(submit, "ids", &ids);
    _cleanup_options_ cgsched_options *request = row_request(NULL);
    options_add_ids(request, "ids", &ids);
    cgsched_options_set_int(request, "limit", MIN(failed, FAILURES_SHOWN));
    cgsched_options_set(request, "state", "failed");
    int r = cgsched_list(client, request, &page);
    const cgsched_record *task;
    for (size_t i = 0; (task = cgsched_record_at(page, "tasks", i)); i++)
        add_task(task, table);
    return r == -ENOENT ? 0 : r; /* it was cleaned since the overview */
}

/* The daemon has unfolded the small submits into their tasks. */
static int add_submits(Table *table, cgsched_client *client, const cgsched_record *overview) {
    const cgsched_record *submit, *task;
    int r = 0;
    for (size_t i = 0; r >= 0 && (submit = cgsched_record_at(overview, "batches", i)); i++) {
        const char *user = cgsched_record_string(submit, "user");
        const cgsched_record *owned = cgsched_record_at(submit, "tasks", 0) ?: submit;
        if (user)
            format_learn_user(cgsched_record_int(owned, "uid", 0), user);
        for (size_t k = 0; (task = cgsched_record_at(submit, "tasks", k)); k++)
            add_task(task, table);
        if (cgsched_record_type(submit, "counts") != CGSCHED_ABSENT) {
            add_folded(table, submit);
            r = add_failures(table, client, submit);
        }
    }
    return r;
}

static void print_totals(const cgsched_record *overview) {
    _cleanup_buffer_ Buffer line = {0}, fitted = {0};
    int64_t omitted = cgsched_record_int(overview, "omitted", 0);
    format_counts(cgsched_record_child(overview, "counts"), &line);
    if (line.size == 0) {
        message("there are no tasks; to queue one: cgsched submit -- CMD");
        return;
    }
    if (omitted > 0)
        buffer_printf(&line, "; --all shows %" PRId64 " more submit%s", omitted,
                      plural((uint64_t)omitted));
    text_append_fitted(&fitted, line.data, terminal_width(STDOUT_FILENO));
    printf("%s%s%s\n", colour_on(STDOUT_FILENO, COLOUR_DIM), buffer_string(&fitted),
           colour_off(STDOUT_FILENO));
}

/* Takes `request`. */
static int get_overview(cgsched_client *client, cgsched_options *given, cgsched_record **ret) {
    _cleanup_options_ cgsched_options *request = given;
    cgsched_options_set_int(request, "limit", SUBMITS_SHOWN);
    cgsched_options_set_flag(request, "sparse", true);
    return cgsched_overview(client, request, ret);
}

int print_overview(cgsched_client *client) {
    _cleanup_record_ cgsched_record *overview = NULL;
    int r = get_overview(client, row_request(NULL), &overview);
    if (r == -EINVAL) /* the daemon of release 0.1.0 takes no "fields", and unfolds nothing */
        r = get_overview(client, xoptions(NULL), &overview);
    if (r < 0)
        return r;

    Table table = TABLE_OF(columns);
    r = add_submits(&table, client, overview);
    table_finish(&table);
    if (r >= 0)
        print_totals(overview);
    return r;
}
