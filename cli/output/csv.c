#include "cli/output/csv.h"

#include <csv.h>

#include "base/text.h"

/* Whether a spreadsheet would evaluate the text as a formula. */
static bool is_formula(const char *text) {
    const char *first = text + strspn(text, " \t\r\n");
    char *end;
    if (!*first || !strchr("=+-@", *first))
        return false;
    (void)strtod(first, &end);
    return *end != '\0' || first[strspn(first, "+-.0123456789eE")] != '\0';
}

void csv_print_cell(const char *text, bool first, bool on_terminal) {
    _cleanup_buffer_ Buffer cell = {0};
    buffer_puts(&cell, is_formula(text) ? "'" : "");
    (on_terminal ? text_append_printable : text_append_utf8)(&cell, text, strlen(text));

    if (!first)
        putchar(',');
    if (strpbrk(buffer_string(&cell), ",;\"\t\r\n") || *text == ' ')
        csv_fwrite(stdout, cell.data, cell.size);
    else
        fputs(buffer_string(&cell), stdout);
}
