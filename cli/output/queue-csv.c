#include "cli/output/queue-csv.h"

#include "base/text.h"
#include "cli/output/csv.h"
#include "cli/output/format.h"
#include "protocol/dict.h"

/* The columns before and after those of the sweep's parameters. */
static const char *const leading[] = {"id", "name", "group", "index", NULL};
static const char *const trailing[] = {
    "state",    "reason",  "exit_code",   "signal",      "attempt", "submitted_at", "started_at",
    "ended_at", "seconds", "cpu_seconds", "peak_memory", "command", NULL,
};
/* These came in a later release. A parameter with one of their names keeps its title, as scripts
 * rely on it, and it is the column here that is renamed. */
static const char *const last[] = {"user", "queue", "gpus", NULL};
#define N_COLUMNS(names) (ELEMENTSOF(names) - 1)

/* The keys of a record that the columns are made from. */
static char *const fields[] = {
    "id",       "name",        "group",       "index",   "parameters",   "state",
    "reason",   "exit_code",   "signal",      "attempt", "submitted_at", "started_at",
    "ended_at", "cpu_seconds", "peak_memory", "argv",    "actor",        "kind",
    "uid",      "queue",       "limits",      NULL};

/* The header needs the parameters of every task, so the rows are kept until the last has come. */
typedef struct Sheet {
    Buffer parameters;           /* a list of their names */
    Buffer cells;                /* a list, row after row */
    VECTOR(size_t) n_parameters; /* for each row, how many were known, and so have a cell */
    bool on_terminal;
} Sheet;

/* How many it asked for. A share that was asked for by memory has no such number. */
static void format_gpus(const cgsched_record *task, Buffer *out) {
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    double gpus = cgsched_record_double(limits, "gpus", 0);
    if (gpus > 0 || cgsched_record_int(limits, "gpu_memory", 0) == 0)
        buffer_printf(out, "%.15g", gpus);
}

static void format_column(const cgsched_record *task, const char *column, Buffer *out) {
    double number = cgsched_record_double(task, column, -1);
    if (streq(column, "command"))
        format_command(task, out);
    else if (streq(column, "user"))
        buffer_puts(out, format_user(cgsched_record_int(task, "uid", 0)).text);
    else if (streq(column, "gpus"))
        format_gpus(task, out);
    else if (streq(column, "seconds") && task_elapsed(task) >= 0)
        buffer_printf(out, "%.3f", task_elapsed(task));
    else if (strstr(column, "_at") && number >= 0)
        buffer_puts(out, format_moment(number).text);
    else
        format_value(task, column, 0, out);
}

static void add_columns(Sheet *sheet, const cgsched_record *task, const char *const *columns) {
    for (const char *const *column = columns; *column; column++) {
        _cleanup_buffer_ Buffer text = {0};
        format_column(task, *column, &text);
        string_list_add(&sheet->cells, buffer_string(&text));
    }
}

static void print_titles(const Sheet *sheet, const char *const *columns) {
    for (const char *const *column = columns; *column; column++)
        csv_print_cell(*column, column == leading, sheet->on_terminal);
}

static bool has_parameter(const Sheet *sheet, const char *name) {
    STRING_LIST_FOREACH (parameter, string_list_of(&sheet->parameters))
        if (streq(parameter, name))
            return true;
    return false;
}

static void print_header(const Sheet *sheet) {
    print_titles(sheet, leading);
    STRING_LIST_FOREACH (name, string_list_of(&sheet->parameters)) {
        bool taken = text_index(leading, name) >= 0 || text_index(trailing, name) >= 0;
        _cleanup_free_ char *title = xasprintf(taken ? "{%s}" : "%s", *name ? name : "value");
        csv_print_cell(title, false, sheet->on_terminal);
    }
    print_titles(sheet, trailing);
    for (const char *const *name = last; *name; name++) {
        _cleanup_free_ char *title =
            xasprintf(has_parameter(sheet, *name) ? "task.%s" : "%s", *name);
        csv_print_cell(title, false, sheet->on_terminal);
    }
    putchar('\n');
}

static int add_task(const cgsched_record *task, void *userdata) {
    Sheet *sheet = userdata;
    const cgsched_record *parameters = cgsched_record_child(task, "parameters");
    const char *key;
    for (size_t i = 0; (key = cgsched_record_key(parameters, i)); i++)
        if (!has_parameter(sheet, key))
            string_list_add(&sheet->parameters, key);

    size_t n_parameters = 0;
    add_columns(sheet, task, leading);
    STRING_LIST_FOREACH (name, string_list_of(&sheet->parameters)) {
        _cleanup_buffer_ Buffer text = {0};
        format_value(parameters, name, 0, &text);
        string_list_add(&sheet->cells, buffer_string(&text));
        n_parameters++;
    }
    add_columns(sheet, task, trailing);
    add_columns(sheet, task, last);
    VECTOR_PUSH(&sheet->n_parameters, n_parameters);
    must(buffer_status(&sheet->cells) ?: buffer_status(&sheet->parameters));
    return 0;
}

/* Prints `n` cells from `cell` on, and returns the next. */
static const char *print_cells(const Sheet *sheet, const char *cell, size_t n, bool begins_row) {
    for (size_t i = 0; i < n; i++, cell += strlen(cell) + 1)
        csv_print_cell(cell, begins_row && i == 0, sheet->on_terminal);
    return cell;
}

static void print_rows(const Sheet *sheet) {
    size_t n_all = string_list_count(string_list_of(&sheet->parameters));
    const char *cell = sheet->cells.data;
    for (size_t row = 0; row < sheet->n_parameters.n && !ferror(stdout); row++) {
        size_t n = sheet->n_parameters.items[row];
        cell = print_cells(sheet, cell, N_COLUMNS(leading) + n, true);
        for (; n < n_all; n++)
            csv_print_cell("", false, sheet->on_terminal);
        cell = print_cells(sheet, cell, N_COLUMNS(trailing) + N_COLUMNS(last), false);
        putchar('\n');
    }
}

int print_tasks_csv(cgsched_client *client, const cgsched_options *selection) {
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    Sheet sheet = {.on_terminal = isatty(STDOUT_FILENO)};
    cgsched_options_set_strings(request, "fields", fields);
    int r = cgsched_list_each(client, request, add_task, &sheet);
    if (r >= 0) {
        print_header(&sheet);
        print_rows(&sheet);
    }
    buffer_clear(&sheet.parameters);
    buffer_clear(&sheet.cells);
    VECTOR_CLEAR(&sheet.n_parameters);
    return r;
}
