/* `cgsched results`: one table of tasks' parameters, outcomes and results. The work is done in
 * cli/results/. */
#include "cli/args/flags.h"
#include "cli/output/format.h"
#include "cli/output/message.h"
#include "cli/results/sheet.h"

#define MOST_RANGES_NAMED 5

static int check_flags(const Invocation *invocation, int64_t *ret_top) {
    const char *top = flag_value(invocation, "top");
    Error error;
    if (invocation->json && flag_given(invocation, "csv"))
        return usage_error("--csv and --json exclude each other");
    if (flag_given(invocation, "desc") && !flag_given(invocation, "sort"))
        return usage_error("--desc needs --sort KEY");
    if (top && (parse_integer(top, ret_top, NULL) < 0 || *ret_top < 1))
        return usage_error("--top: '%s' is not a number from 1 up", top);
    for (size_t i = 0; i < invocation->flags.n; i++) {
        const GivenFlag *given = &invocation->flags.items[i];
        if (streq(given->flag->name, "where") && condition_check(given->value, &error) < 0)
            return usage_error("--where: %s", error.message);
    }
    return EXIT_SUCCESS;
}

/* Appends the columns that the flag names, each time that it is given. Commas separate them,
 * unless the whole value is a column's title. */
static int find_columns(const Sheet *sheet, const Invocation *invocation, const char *name,
                        Indices *columns, Error *error) {
    for (size_t i = 0, column; i < invocation->flags.n; i++) {
        const GivenFlag *given = &invocation->flags.items[i];
        if (!streq(given->flag->name, name))
            continue;
        _cleanup_free_ char *copy = xstrdup(given->value);
        bool is_one = strchr(copy, ',') && sheet_find(sheet, copy, &column, NULL) >= 0;
        for (char *rest = copy; rest;) {
            int r = sheet_find(sheet, strsep(&rest, is_one ? "" : ","), &column, error);
            if (r < 0) {
                error_prefix(error, "--%s: ", name);
                return r;
            }
            VECTOR_PUSH(columns, column);
        }
    }
    return 0;
}

static int choose(Sheet *sheet, const Invocation *invocation, Indices *rows, Error *error) {
    _cleanup_vector_ Indices keys = {0}, columns = {0};
    int r = find_columns(sheet, invocation, "sort", &keys, error);
    if (r < 0 || (r = find_columns(sheet, invocation, "columns", &columns, error)) < 0)
        return r;

    for (size_t row = 0; row < sheet->rows.n; row++)
        VECTOR_PUSH(rows, row);
    for (size_t i = 0; i < invocation->flags.n; i++) {
        const GivenFlag *given = &invocation->flags.items[i];
        if (streq(given->flag->name, "where") &&
            (r = sheet_filter(sheet, given->value, rows, error)) < 0) {
            error_prefix(error, "--where: ");
            return r;
        }
    }
    /* Sorting is stable, so the first key, which is sorted by last, decides. */
    for (size_t i = keys.n; i-- > 0;)
        sheet_sort(sheet, keys.items[i], flag_given(invocation, "desc"), rows);
    if (columns.n > 0)
        columns = TAKE(sheet->shown, columns);
    return 0;
}

static void mention_results(const Ids *ids, const char *problem) {
    _cleanup_buffer_ Buffer text = {0};
    if (ids->n == 0)
        return;
    ids_format(ids, MOST_RANGES_NAMED, &text);
    message("the result of task%s %s %s\nto read one: cgsched fetch %" PRIu64,
            plural(ids_count(ids)), buffer_string(&text), problem, ids->ranges[0].first);
}

/* The best of the rows that are shown may not be the best of the sweep. */
static void mention_gaps(const Sheet *sheet, bool hides_rows) {
    mention_results(&sheet->too_large,
                    "is left out: it is neither a JSON object of up to 64K nor a short text");
    mention_results(&sheet->unreadable,
                    "is left out: it was evicted or damaged, or is another user's");
    mention_results(&sheet->malformed, "is taken as text, as it is not one valid JSON object");
    if (sheet->n_unfinished > 0)
        message("%" PRIu64 " of the %zu tasks ha%s not ended yet", sheet->n_unfinished,
                sheet->rows.n, sheet->n_unfinished == 1 ? "s" : "ve");
    if (sheet->n_unsuccessful > 0 && hides_rows)
        message("%" PRIu64 " of the %zu tasks did not succeed, and ha%s no result",
                sheet->n_unsuccessful, sheet->rows.n, sheet->n_unsuccessful == 1 ? "s" : "ve");
}

static int run_results(Invocation *invocation) {
    _cleanup_sheet_ Sheet sheet = {0};
    _cleanup_vector_ Indices rows = {0};
    int64_t top = INT64_MAX;
    Error error;
    if (check_flags(invocation, &top) != EXIT_SUCCESS)
        return EXIT_USAGE;
    int r = sheet_gather(&sheet, invocation->client, invocation->request);
    if (r < 0)
        return client_error(invocation->client, r);
    if (sheet.overflow > 0)
        return usage_error("with task %" PRIu64 " the table has too many columns: the limit is %d\n"
                           "select other tasks, or read their results with 'cgsched fetch'",
                           sheet.overflow, LIMIT_SHEET_COLUMNS);
    if (sheet.rows.n > 0 && choose(&sheet, invocation, &rows, &error) < 0) {
        mention_gaps(&sheet, true);
        return usage_error("%s", error.message);
    }

    rows.n = MIN(rows.n, (uint64_t)top);
    if (invocation->json)
        sheet_print_json(&sheet, &rows);
    else if (flag_given(invocation, "csv"))
        sheet_print_csv(&sheet, &rows);
    else if (rows.n > 0)
        sheet_print_table(&sheet, &rows);
    else
        message("no task matches");
    if (fflush(stdout) != 0)
        return output_error(errno);
    mention_gaps(&sheet, rows.n < sheet.rows.n);
    return EXIT_SUCCESS;
}

static const FlagGroup results_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("sort", 0, "KEY[,KEY]", KIND_TEXT,
                   "sort by columns, smallest first; rows without a value come last",
                   .local = true),
            SWITCH("desc", 0, "sort the largest first", .local = true),
            VALUED("where", 0, "KEY=VALUE", KIND_TEXT,
                   "keep the rows that match; also != < <= > >=; may be repeated", .local = true),
            VALUED("top", 0, "N", KIND_TEXT, "only the first N rows", .local = true),
            VALUED("columns", 0, "KEY[,KEY]", KIND_TEXT, "only these columns", .local = true),
            SWITCH("csv", 0, "print it for a spreadsheet", .local = true),
            {0},
        },
};

COMMAND(results) = {
    .name = "results",
    .section = SECTION_RESULTS,
    .summary = "Compare tasks' parameters and results in one table",
    .description = "A result is what the task wrote to $CGSCHED_RESULT. A JSON object gives a "
                   "column for each key, and a short text gives the column 'result'. It does not "
                   "wait for the tasks.",
    .usage = "IDS",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .needs_selection = true,
    .groups = {&results_flags, &selection_flags},
    .examples = {{"cgsched results last --sort accuracy --desc --top 5", "the five best runs"},
                 {"cgsched results --group study --where 'lr=0.1' --where 'loss<2'", NULL},
                 {"cgsched results --csv last > results.csv", NULL}},
    .other_names = {"compare", "table"},
    .run = run_results,
};
