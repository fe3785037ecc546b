/* The data for plotting results against the parameters of sweeps. */
#include <math.h>

#include "cli/report/report.h"
#include "cli/results/sheet.h"

#define MOST_POINTS 100000
#define MOST_PLOTTED 24 /* parameters, and results */

static bool is_plotted(const Sheet *sheet, size_t column, Origin origin) {
    if (sheet->columns.items[column].origin != origin)
        return false;
    for (size_t row = 0; origin == ORIGIN_RESULT && row < sheet->rows.n; row++)
        if (isfinite((double)value_number(sheet_value(sheet, row, column))))
            return true;
    return origin == ORIGIN_PARAMETER;
}

/* Returns their titles. */
static json_t *choose_columns(const Sheet *sheet, Origin origin, Indices *columns) {
    json_t *titles = json_array();
    for (size_t i = 0; i < sheet->shown.n && columns->n < MOST_PLOTTED; i++) {
        size_t column = sheet->shown.items[i];
        if (!is_plotted(sheet, column, origin))
            continue;
        VECTOR_PUSH(columns, column);
        must(json_array_append_new(titles, json_from_text(sheet->columns.items[column].title)));
    }
    return titles;
}

/* A task's id, its parameters as text and its results as numbers; NULL if it has no parameter or no
 * result. */
static json_t *describe_point(const Value *values, const Indices *parameters,
                              const Indices *results) {
    json_t *point = json_pack("[I]", (json_int_t)value_number(values[0]));
    bool has_parameter = false, has_result = false;
    for (size_t i = 0; i < parameters->n; i++) {
        Value value = values[parameters->items[i]];
        has_parameter |= value.type != VALUE_NONE;
        must(json_array_append_new(point,
                                   json_from_text(value.type == VALUE_NONE ? NULL : value.text)));
    }
    for (size_t i = 0; i < results->n; i++) {
        Value value = values[results->items[i]];
        has_result |= value.type != VALUE_NONE;
        must(json_array_append_new(point, json_from_double((double)value_number(value))));
    }
    if (!has_parameter || !has_result)
        json_decref(TAKE_PTR(point));
    return point;
}

json_t *report_results(cgsched_client *client, const cgsched_options *selection) {
    _cleanup_options_ cgsched_options *request = xoptions(selection);
    _cleanup_sheet_ Sheet sheet = {0};
    if (!cgsched_options_has(request, "state"))
        cgsched_options_set(request, "state", "done");
    /* The rest of the report is still of use, as with a daemon that is too old to list results. */
    if (sheet_gather(&sheet, client, request) < 0)
        return json_pack("{s:o}", "problem", json_from_text(cgsched_error_message(client)));
    if (sheet.overflow > 0)
        return json_pack("{s:s}", "problem", "they have too many different keys");

    _cleanup_vector_ Indices parameters = {0}, results = {0};
    _cleanup_free_ Value *values = xcalloc(sheet.columns.n, sizeof(Value));
    json_t *parameter_titles = choose_columns(&sheet, ORIGIN_PARAMETER, &parameters);
    json_t *result_titles = choose_columns(&sheet, ORIGIN_RESULT, &results);
    json_t *points = json_array();
    json_int_t total = 0;
    for (size_t row = 0; results.n > 0 && row < sheet.rows.n; row++) {
        sheet_row(&sheet, row, values);
        json_t *point = describe_point(values, &parameters, &results);
        if (point && ++total <= MOST_POINTS)
            must(json_array_append(points, point));
        json_decref(point);
    }
    uint64_t n_unread = ids_count(&sheet.too_large) + ids_count(&sheet.unreadable);
    return json_pack("{s:o,s:o,s:o,s:I,s:I}", "parameters", parameter_titles, "keys", result_titles,
                     "rows", points, "total", total, "unread", (json_int_t)n_unread);
}
