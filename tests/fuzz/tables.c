/* Text files, and a sweep's values as lines, as a table and as an axis. */

#include "base/textfile.h"
#include "cli/args/rows.h"
#include "tests/fuzz/fuzz.h"

static void check_and_clear(int r, Rows *rows) {
    if (r >= 0) {
        assert(string_list_count(string_list_of(&rows->columns)) == rows->width);
        assert(string_list_count(string_list_of(&rows->values)) == rows->n * rows->width);
    }
    rows_clear(rows);
    *rows = (Rows){0};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_buffer_ Buffer text = {0};
    Error error;
    if (textfile_decode((const char *)data, size, NULL, size % 2 ? TEXT_ANY_BYTES : 0, &text,
                        &error) >= 0 &&
        text.size > 0)
        assert(strlen(text.data) == text.size && text.data[text.size - 1] == '\n');

    _cleanup_file_ FuzzFile file = fuzz_file(data, size);
    Rows rows = {0};
    const InputFile input = {file.path, size % 5 == 0 ? "windows-1252" : NULL};
    static const char wanted[] = "lr\0batch_size\0größe";
    const LineFormat lines = {size % 3, size % 2, size % 7 == 0 ? ",;" : NULL, 1};
    check_and_clear(rows_from_lines(&rows, input, lines, &error), &rows);
    for (int has_header = 0; has_header <= 1; has_header++) {
        const TableFormat table = {0, has_header, {wanted, sizeof(wanted)}};
        check_and_clear(rows_from_table(&rows, input, table, &error), &rows);
    }

    /* A range of millions is allowed, and only slow. */
    _cleanup_free_ char *axis = fuzz_string(data, size);
    size_t most_digits = 0;
    for (const char *p = axis; *p; p++)
        most_digits = MAX(most_digits, strspn(p, "0123456789"));
    if (most_digits <= 3)
        check_and_clear(rows_from_axis(&rows, axis, &error), &rows);
    return 0;
}
