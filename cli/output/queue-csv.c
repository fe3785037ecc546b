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

/* The keys of a record that the columns are made from. */
static char *const fields[] = {
    "id",       "name",        "group",       "index",   "parameters",   "state",
    "reason",   "exit_code",   "signal",      "attempt", "submitted_at", "started_at",
    "ended_at", "cpu_seconds", "peak_memory", "argv",    "actor",        "kind",
    "uid",      "queue",       "limits",      NULL};

typedef struct Sheet {
    Buffer parameters; /* a list of their names */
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

static void print_columns(const Sheet *sheet, const cgsched_record *task,
                          const char *const *columns) {
    for (const char *const *column = columns; *column; column++) {
        _cleanup_buffer_ Buffer text = {0};
        if (task)
            format_column(task, *column, &text);
        csv_print_cell(task ? buffer_string(&text) : *column, column == leading,
                       sheet->on_terminal);
    }
}

static bool has_parameter(const Sheet *sheet, const char *name) {
    STRING_LIST_FOREACH (parameter, string_list_of(&sheet->parameters))
        if (streq(parameter, name))
            return true;
    return false;
}

static void print_header(const Sheet *sheet) {
    print_columns(sheet, NULL, leading);
    STRING_LIST_FOREACH (name, string_list_of(&sheet->parameters)) {
        bool taken = text_index(leading, name) >= 0 || text_index(trailing, name) >= 0;
        _cleanup_free_ char *title = xasprintf(taken ? "{%s}" : "%s", *name ? name : "value");
        csv_print_cell(title, false, sheet->on_terminal);
    }
    print_columns(sheet, NULL, trailing);
    for (const char *const *name = last; *name; name++) {
        _cleanup_free_ char *title =
            xasprintf(has_parameter(sheet, *name) ? "task.%s" : "%s", *name);
        csv_print_cell(title, false, sheet->on_terminal);
    }
    putchar('\n');
}

static int print_task(const cgsched_record *task, void *userdata) {
    const Sheet *sheet = userdata;
    const cgsched_record *parameters = cgsched_record_child(task, "parameters");
    print_columns(sheet, task, leading);
    STRING_LIST_FOREACH (name, string_list_of(&sheet->parameters)) {
        _cleanup_buffer_ Buffer text = {0};
        format_value(parameters, name, 0, &text);
        csv_print_cell(buffer_string(&text), false, sheet->on_terminal);
    }
    print_columns(sheet, task, trailing);
    print_columns(sheet, task, last);
    putchar('\n');
    return ferror(stdout);
}

static int collect_parameters(const cgsched_record *task, void *userdata) {
    Sheet *sheet = userdata;
    const cgsched_record *parameters = cgsched_record_child(task, "parameters");
    const char *name;
    for (size_t i = 0; (name = cgsched_record_key(parameters, i)); i++)
        if (!has_parameter(sheet, name))
            string_list_add(&sheet->parameters, name);
    return 0;
}

int print_tasks_csv(cgsched_client *client, const cgsched_options *selection) {
    _cleanup_options_ cgsched_options *request = xoptions(selection), *rows = xoptions(selection);
    Sheet sheet = {.on_terminal = isatty(STDOUT_FILENO)};
    cgsched_options_set(request, "fields", "parameters");
    cgsched_options_set_strings(rows, "fields", fields);
    int r = cgsched_list_each(client, request, collect_parameters, &sheet);
    if (r >= 0) {
        print_header(&sheet);
        r = cgsched_list_each(client, rows, print_task, &sheet);
    }
    buffer_clear(&sheet.parameters);
    return r;
}
