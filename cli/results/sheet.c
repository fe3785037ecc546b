#include "cli/results/sheet.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/output/format.h"
#include "cli/results/flatten.h"
#include "protocol/limits.h"

#define LONGEST_TEXT 1024 /* of a result that is shown as text */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The columns that every sheet has, by their numbers. */
enum {
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_STATE,
    COLUMN_REASON,
    COLUMN_EXIT_CODE,
    COLUMN_SECONDS
};

static const char *const own_names[] = {"id", "name", "state", "reason", "exit_code", "seconds"};

typedef struct Gatherer {
    Sheet *sheet;
    TaskId id;
    size_t next_column; /* most rows have the columns of the one before, in the same order */
    Buffer text, members;
} Gatherer;

void sheet_clear(Sheet *sheet) {
    for (size_t i = 0; i < sheet->columns.n; i++) {
        free(sheet->columns.items[i].name);
        free(sheet->columns.items[i].title);
    }
    free(sheet->columns.items);
    free(sheet->shown.items);
    free(sheet->rows.items);
    free(sheet->cells.items);
    buffer_clear(&sheet->texts);
    ids_clear(&sheet->malformed);
    ids_clear(&sheet->too_large);
    ids_clear(&sheet->unreadable);
}

static size_t row_end(const Sheet *sheet, size_t row) {
    return row + 1 < sheet->rows.n ? sheet->rows.items[row + 1] : sheet->cells.n;
}

static Value value_of(const Sheet *sheet, const SheetCell *cell) {
    return (Value){cell->type, sheet->texts.data + cell->text};
}

/* If an object has a key twice, the last counts, as in other readers of JSON. */
Value sheet_value(const Sheet *sheet, size_t row, size_t column) {
    for (size_t i = row_end(sheet, row); i-- > sheet->rows.items[row];)
        if (sheet->cells.items[i].column == column)
            return value_of(sheet, &sheet->cells.items[i]);
    return (Value){VALUE_NONE, ""};
}

void sheet_row(const Sheet *sheet, size_t row, Value *values) {
    for (size_t i = 0; i < sheet->columns.n; i++)
        values[i] = (Value){VALUE_NONE, ""};
    for (size_t i = sheet->rows.items[row]; i < row_end(sheet, row); i++)
        values[sheet->cells.items[i].column] = value_of(sheet, &sheet->cells.items[i]);
}

static void add_cell(Sheet *sheet, size_t column, Value value) {
    SheetColumn *traits = &sheet->columns.items[column];
    traits->is_filled |= value.type != VALUE_NONE;
    traits->has_text = traits->has_text || (value.type == VALUE_PLAIN && !value_is_blank(value) &&
                                            !text_is_exact_number(value.text));
    VECTOR_PUSH(&sheet->cells, (SheetCell){sheet->texts.size, (uint16_t)column, value.type});
    buffer_append(&sheet->texts, value.text, strlen(value.text) + 1);
}

static void add_named(Gatherer *gatherer, Origin origin, const char *name, Value value) {
    Sheet *sheet = gatherer->sheet;
    size_t n = sheet->columns.n, column = n;
    for (size_t i = 0; i < n && column == n; i++) {
        size_t at = (gatherer->next_column + i) % n;
        if (sheet->columns.items[at].origin == origin && streq(sheet->columns.items[at].name, name))
            column = at;
    }
    if (column == LIMIT_SHEET_COLUMNS) {
        sheet->overflow = gatherer->id;
        return;
    }
    if (column == n)
        VECTOR_PUSH(&sheet->columns, (SheetColumn){.origin = origin, .name = xstrdup(name)});
    gatherer->next_column = column + 1;
    add_cell(sheet, column, value);
}

_printf_(2, 3) static const char *spell(Gatherer *gatherer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buffer_truncate(&gatherer->text, 0);
    buffer_vprintf(&gatherer->text, format, args);
    va_end(args);
    return buffer_string(&gatherer->text);
}

static void add_parameters(Gatherer *gatherer, const cgsched_record *task) {
    const cgsched_record *parameters = cgsched_record_child(task, "parameters");
    const char *name;
    for (size_t i = 0; (name = cgsched_record_key(parameters, i)); i++)
        add_named(gatherer, ORIGIN_PARAMETER, name,
                  (Value){VALUE_PLAIN, cgsched_record_string(parameters, name) ?: ""});
    int64_t index = cgsched_record_int(task, "index", -1);
    if (!parameters && index >= 0)
        add_named(gatherer, ORIGIN_PARAMETER, "index",
                  (Value){VALUE_NUMBER, spell(gatherer, "%" PRId64, index)});
}

static void add_outcome(Gatherer *gatherer, const cgsched_record *task, State state) {
    Sheet *sheet = gatherer->sheet;
    const char *reason = cgsched_record_string(task, "reason");
    int64_t code = cgsched_record_int(task, "exit_code", -1);
    int64_t ms = (int64_t)(task_elapsed(task) * 1000 + 0.5);
    sheet->n_unfinished += !state_has_ended(state);
    sheet->n_unsuccessful += state_has_ended(state) && state != STATE_DONE;

    add_cell(sheet, COLUMN_STATE, (Value){VALUE_STRING, state_names[state]});
    if (reason && state != STATE_DONE)
        add_cell(sheet, COLUMN_REASON, (Value){VALUE_STRING, reason});
    if (code >= 0 && state != STATE_DONE)
        add_cell(sheet, COLUMN_EXIT_CODE, (Value){VALUE_NUMBER, spell(gatherer, "%" PRId64, code)});
    if (ms >= 0)
        add_cell(sheet, COLUMN_SECONDS,
                 (Value){VALUE_NUMBER,
                         spell(gatherer, "%" PRId64 ".%03d", ms / 1000, (int)(ms % 1000))});
}

/* Returns false if it is neither a JSON object nor a short text. */
static bool add_result(Gatherer *gatherer, const char *data, size_t size) {
    if (strlen(data) < size)
        return false;
    data = startswith(data, BYTE_ORDER_MARK) ?: data;
    buffer_truncate(&gatherer->members, 0);
    if (flatten_object(data, &gatherer->members)) {
        const char *key;
        Value value;
        for (size_t at = 0;
             !gatherer->sheet->overflow && flatten_next(&gatherer->members, &at, &key, &value);)
            add_named(gatherer, ORIGIN_RESULT, key, value);
        return true;
    }

    while (isspace((unsigned char)*data))
        data++;
    for (size = strlen(data); size > 0 && isspace((unsigned char)data[size - 1]);)
        size--;
    if (size > LONGEST_TEXT || !utf8_is_valid(data, size))
        return false;
    if (strchr(data, '{') && strchr(data, ':'))
        ids_add(&gatherer->sheet->malformed, gatherer->id);
    if (size > 0)
        add_named(gatherer, ORIGIN_RESULT, "result",
                  (Value){VALUE_PLAIN, spell(gatherer, "%.*s", (int)size, data)});
    return true;
}

static int add_task(const cgsched_record *task, void *userdata) {
    Gatherer *gatherer = userdata;
    Sheet *sheet = gatherer->sheet;
    const char *name = cgsched_record_string(task, "name");
    State state = task_state(task);
    gatherer->id = task_id(task);
    gatherer->next_column = ELEMENTSOF(own_names);

    VECTOR_PUSH(&sheet->rows, sheet->cells.n);
    add_cell(sheet, COLUMN_ID, (Value){VALUE_NUMBER, spell(gatherer, "%" PRIu64, gatherer->id)});
    if (name)
        add_cell(sheet, COLUMN_NAME, (Value){VALUE_STRING, name});
    add_parameters(gatherer, task);
    add_outcome(gatherer, task, state);

    size_t size;
    const char *data = cgsched_record_bytes(task, "data", &size);
    const cgsched_record *result = cgsched_record_child(task, "result");
    if (data ? !add_result(gatherer, data, size)
             : cgsched_record_int(result, "size", 0) > LIMIT_LISTED_RESULT_BYTES)
        ids_add(&sheet->too_large, gatherer->id);
    else if (!data && result)
        ids_add(&sheet->unreadable, gatherer->id);
    return sheet->overflow > 0;
}

/* Whether a key of the results only repeats the parameter of its name. */
static bool repeats_parameter(const Sheet *sheet, size_t column) {
    const SheetColumn *columns = sheet->columns.items;
    size_t parameter = 0;
    while (parameter < sheet->columns.n && (columns[parameter].origin != ORIGIN_PARAMETER ||
                                            !streq(columns[parameter].name, columns[column].name)))
        parameter++;
    if (columns[column].origin != ORIGIN_RESULT || parameter == sheet->columns.n)
        return false;

    for (size_t row = 0; row < sheet->rows.n; row++) {
        Value a = sheet_value(sheet, row, column), b = sheet_value(sheet, row, parameter);
        if (a.type != VALUE_NONE && !streq(a.text, b.text) && value_number(a) != value_number(b))
            return false;
    }
    return true;
}

static bool is_title_taken(const Sheet *sheet, const char *title) {
    for (size_t i = 0; i < sheet->columns.n; i++)
        if (streq_or_null(sheet->columns.items[i].title, title))
            return true;
    return false;
}

static void give_title(const Sheet *sheet, SheetColumn *column) {
    char *title = xstrdup(column->name);
    while (is_title_taken(sheet, title))
        free(TAKE(title, xasprintf(column->origin == ORIGIN_RESULT ? "result.%s" : "{%s}", title)));
    column->title = title;
}

/* The sheet's own columns keep their titles. If no task has a name, that title is left to others.
 */
static void arrange_columns(Sheet *sheet) {
    for (size_t i = 0; i < ELEMENTSOF(own_names); i++)
        if (i != COLUMN_NAME || sheet->columns.items[i].is_filled)
            give_title(sheet, &sheet->columns.items[i]);
    for (Origin origin = 0; origin < ORIGIN_COUNT; origin++)
        for (size_t i = 0; i < sheet->columns.n; i++) {
            SheetColumn *column = &sheet->columns.items[i];
            if (column->origin == origin && i >= ELEMENTSOF(own_names))
                give_title(sheet, column);
            if (column->origin == origin && column->title && !repeats_parameter(sheet, i))
                VECTOR_PUSH(&sheet->shown, i);
        }
}

int sheet_gather(Sheet *sheet, cgsched_client *client, const cgsched_options *selection) {
    static char *const fields[] = {"id",         "name",      "index",      "state",
                                   "reason",     "exit_code", "started_at", "ended_at",
                                   "parameters", "result",    "data",       NULL};
    for (size_t i = 0; i < ELEMENTSOF(own_names); i++)
        VECTOR_PUSH(&sheet->columns,
                    (SheetColumn){.origin = i < COLUMN_STATE ? ORIGIN_IDENTITY : ORIGIN_OUTCOME,
                                  .name = xstrdup(own_names[i])});

    _cleanup_options_ cgsched_options *request = xoptions(selection);
    Gatherer gatherer = {.sheet = sheet};
    cgsched_options_set_strings(request, "fields", fields);
    cgsched_options_set_flag(request, "packed", true);
    int r = cgsched_list_each(client, request, add_task, &gatherer);
    buffer_clear(&gatherer.text);
    buffer_clear(&gatherer.members);
    must(buffer_status(&sheet->texts));
    arrange_columns(sheet);
    return MIN(r, 0);
}
