#include "cli/output/queue-csv.h"

#include <csv.h>

#include "base/text.h"
#include "cli/output/format.h"
#include "protocol/dict.h"

/* The columns before and after those of the sweep's parameters. */
static const char *const leading[] = {"id", "name", "group", "index", NULL};
static const char *const trailing[] = {
    "state",    "reason",  "exit_code",   "signal",      "attempt", "submitted_at", "started_at",
    "ended_at", "seconds", "cpu_seconds", "peak_memory", "command", NULL,
};

typedef struct Sheet {
    Buffer parameters; /* a list of their names */
    bool on_terminal;
} Sheet;

/* Whether a spreadsheet would evaluate the text as a formula. */
static bool is_formula(const char *text) {
    const char *first = text + strspn(text, " \t\r\n");
    char *end;
    if (!*first || !strchr("=+-@", *first))
        return false;
    (void)strtod(first, &end);
    return *end != '\0' || first[strspn(first, "+-.0123456789eE")] != '\0';
}

static void print_cell(const Sheet *sheet, const char *text, bool first) {
    _cleanup_buffer_ Buffer cell = {0};
    buffer_puts(&cell, is_formula(text) ? "'" : "");
    (sheet->on_terminal ? text_append_printable : text_append_utf8)(&cell, text, strlen(text));

    if (!first)
        putchar(',');
    if (strpbrk(buffer_string(&cell), ",;\"\t\r\n") || *text == ' ')
        csv_fwrite(stdout, cell.data, cell.size);
    else
        fputs(buffer_string(&cell), stdout);
}

static void format_column(const cgsched_record *task, const char *column, Buffer *out) {
    double number = cgsched_record_double(task, column, -1);
    if (streq(column, "command"))
        format_command(task, out);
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
        print_cell(sheet, task ? buffer_string(&text) : *column, column == leading);
    }
}

static void print_header(const Sheet *sheet) {
    print_columns(sheet, NULL, leading);
    STRING_LIST_FOREACH (name, string_list_of(&sheet->parameters)) {
        bool taken = text_index(leading, name) >= 0 || text_index(trailing, name) >= 0;
        _cleanup_free_ char *title = xasprintf(taken ? "{%s}" : "%s", *name ? name : "value");
        print_cell(sheet, title, false);
    }
    print_columns(sheet, NULL, trailing);
    putchar('\n');
}

static int print_task(const cgsched_record *task, void *userdata) {
    const Sheet *sheet = userdata;
    const cgsched_record *parameters = cgsched_record_child(task, "parameters");
    print_columns(sheet, task, leading);
    STRING_LIST_FOREACH (name, string_list_of(&sheet->parameters)) {
        _cleanup_buffer_ Buffer text = {0};
        format_value(parameters, name, 0, &text);
        print_cell(sheet, buffer_string(&text), false);
    }
    print_columns(sheet, task, trailing);
    putchar('\n');
    return ferror(stdout);
}

static int collect_parameters(const cgsched_record *task, void *userdata) {
    Sheet *sheet = userdata;
    const cgsched_record *parameters = cgsched_record_child(task, "parameters");
    const char *name;
    for (size_t i = 0; (name = cgsched_record_key(parameters, i)); i++) {
        bool known = false;
        STRING_LIST_FOREACH (earlier, string_list_of(&sheet->parameters))
            known |= streq(earlier, name);
        if (!known)
            string_list_add(&sheet->parameters, name);
    }
    return 0;
}

int print_tasks_csv(cgsched_client *client, const cgsched_options *selection) {
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    Sheet sheet = {.on_terminal = isatty(STDOUT_FILENO)};
    cgsched_options_set(request, "fields", "parameters");
    int r = cgsched_list_each(client, request, collect_parameters, &sheet);
    if (r >= 0) {
        print_header(&sheet);
        r = cgsched_list_each(client, selection, print_task, &sheet);
    }
    buffer_clear(&sheet.parameters);
    return r;
}
