/* Prints a sheet for a person, a spreadsheet or a script. */
#include <math.h>

#include "base/text.h"
#include "cli/output/csv.h"
#include "cli/output/json.h"
#include "cli/output/table.h"
#include "cli/results/sheet.h"

/* On a terminal, a result's number with a fraction is rounded if it is longer than this. */
#define LONGEST_NUMBER 9

static const SheetColumn *shown_column(const Sheet *sheet, size_t i) {
    return &sheet->columns.items[sheet->shown.items[i]];
}

static bool has_only_numbers(const Sheet *sheet, const Indices *rows, size_t column) {
    for (size_t i = 0; i < rows->n; i++) {
        Value value = sheet_value(sheet, rows->items[i], column);
        if (value.type != VALUE_NUMBER && !value_is_blank(value) &&
            value.text[json_number_length(value.text)] && isnan(value_number(value)))
            return false;
    }
    return true;
}

/* A number is never cut, as it would lose its exponent. */
void sheet_print_table(const Sheet *sheet, const Indices *rows) {
    _cleanup_free_ Column *columns = xcalloc(sheet->shown.n, sizeof(Column));
    _cleanup_free_ Value *values = xcalloc(sheet->columns.n, sizeof(Value));
    _cleanup_vector_ Indices filled = {0};
    for (size_t i = 0; i < sheet->shown.n; i++) {
        Buffer title = {0};
        const SheetColumn *column = shown_column(sheet, i);
        if (!column->is_filled && sheet->shown.n > 1)
            continue;
        bool is_numeric = has_only_numbers(sheet, rows, sheet->shown.items[i]);
        buffer_puts(&title, "");
        text_append_printable(&title, column->title, strlen(column->title));
        columns[filled.n] =
            (Column){.title = title.data, .right = is_numeric, .shrinks = !is_numeric};
        VECTOR_PUSH(&filled, sheet->shown.items[i]);
    }

    bool on_terminal = isatty(STDOUT_FILENO);
    Table table = {.columns = columns, .n_columns = filled.n, .overflows = true};
    for (size_t i = 0; i < rows->n && !ferror(stdout); i++) {
        sheet_row(sheet, rows->items[i], values);
        for (size_t j = 0; j < filled.n; j++) {
            Value value = values[filled.items[j]];
            if (on_terminal && columns[j].right && strlen(value.text) > LONGEST_NUMBER &&
                strchr(value.text, '.') &&
                sheet->columns.items[filled.items[j]].origin == ORIGIN_RESULT)
                table_addf(&table, COLOUR_NONE, "%.6Lg", value_number(value));
            else
                table_add(&table, COLOUR_NONE, value.text);
        }
    }
    table_finish(&table);
    for (size_t i = 0; i < filled.n; i++)
        free((char *)columns[i].title);
}

void sheet_print_csv(const Sheet *sheet, const Indices *rows) {
    _cleanup_free_ Value *values = xcalloc(sheet->columns.n, sizeof(Value));
    bool on_terminal = isatty(STDOUT_FILENO);
    for (size_t j = 0; j < sheet->shown.n; j++)
        csv_print_cell(shown_column(sheet, j)->title, j == 0, on_terminal);
    putchar('\n');
    for (size_t i = 0; i < rows->n && !ferror(stdout); i++) {
        sheet_row(sheet, rows->items[i], values);
        for (size_t j = 0; j < sheet->shown.n; j++)
            csv_print_cell(values[sheet->shown.items[j]].text, j == 0, on_terminal);
        putchar('\n');
    }
}

/* JSON has no NaN and no infinity: the first becomes null, and the second a string. */
static void print_json_value(const SheetColumn *column, Value value) {
    bool is_number = value.type == VALUE_NUMBER || (value.type == VALUE_PLAIN && !column->has_text);
    if (value.type == VALUE_NONE || (is_number && value_is_blank(value)))
        fputs("null", stdout);
    else if (value.type == VALUE_BOOLEAN || (is_number && json_number_length(value.text) > 0))
        fputs(value.text, stdout);
    else
        json_print_text(value.text);
}

void sheet_print_json(const Sheet *sheet, const Indices *rows) {
    _cleanup_free_ Value *values = xcalloc(sheet->columns.n, sizeof(Value));
    JsonStream stream = {0};
    for (size_t i = 0; i < rows->n && !ferror(stdout); i++) {
        sheet_row(sheet, rows->items[i], values);
        json_stream_begin_item(&stream);
        for (size_t j = 0; j < sheet->shown.n; j++) {
            fputs(j == 0 ? "{" : ", ", stdout);
            json_print_text(shown_column(sheet, j)->title);
            fputs(": ", stdout);
            print_json_value(shown_column(sheet, j), values[sheet->shown.items[j]]);
        }
        putchar('}');
    }
    json_stream_end(&stream);
}
