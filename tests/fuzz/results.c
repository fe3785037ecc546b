/* Results that may be JSON objects, compared with what jansson makes of them. Then the table of
 * `cgsched results`: the first line is a condition of --where, and each other a task's result. */

#include <jansson.h>

#include "cli/results/flatten.h"
#include "cli/results/sheet.h"
#include "lib/record.h"
#include "tests/fuzz/fuzz.h"

/* More than this could pass the scanner's limits on depth and on the length of a key. */
#define SHORT_TEXT 64

/* The linker puts this in the place of the library's call, so that no scheduler is asked. */
typeof(cgsched_list_each) __wrap_cgsched_list_each;
static char *unlisted_lines;

int __wrap_cgsched_list_each(_unused_ cgsched_client *client,
                             _unused_ const cgsched_options *selection,
                             cgsched_task_handler *handler, void *userdata) {
    int r = 0;
    for (uint64_t id = 1; r == 0 && unlisted_lines; id++) {
        const char *line = strsep(&unlisted_lines, "\n");
        _cleanup_dict_ Dict task = {0};
        _cleanup_record_ cgsched_record *record = NULL;
        dict_add_uint(&task, "id", id);
        dict_add_uint(&task, "index", id);
        dict_add_string(&task, "state", "done");
        dict_add_bytes(&task, "data", line, strlen(line));
        must(record_new(&task, &record));
        r = handler(record, userdata);
    }
    return r;
}

static void check_table(char *text) {
    _cleanup_sheet_ Sheet sheet = {0};
    _cleanup_vector_ Indices rows = {0};
    Error error = {0};
    unlisted_lines = text;
    const char *condition = strsep(&unlisted_lines, "\n");
    must(sheet_gather(&sheet, NULL, NULL));
    for (size_t row = 0; row < sheet.rows.n; row++)
        VECTOR_PUSH(&rows, row);
    sheet_sort(&sheet, sheet.columns.n - 1, *condition % 2, &rows);
    assert(sheet_filter(&sheet, condition, &rows, &error) >= 0 || *error.message);
    sheet_print_table(&sheet, &rows);
    sheet_print_csv(&sheet, &rows);
    sheet_print_json(&sheet, &rows);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_string(data, size);
    _cleanup_buffer_ Buffer members = {0};
    bool is_object = flatten_object(text, &members);
    json_t *reference = json_loads(text, 0, NULL);
    assert(is_object || members.size == 0);
    assert(is_object || !json_is_object(reference) || size > SHORT_TEXT);
    assert(!is_object || !json_is_array(reference));
    json_decref(reference);

    const char *key;
    Value value;
    for (size_t at = 0; flatten_next(&members, &at, &key, &value);) {
        assert(at <= members.size && value.type <= VALUE_BOOLEAN);
        (void)value_number(value);
        (void)text_is_exact_number(value.text);
    }
    check_table(text);
    return 0;
}
