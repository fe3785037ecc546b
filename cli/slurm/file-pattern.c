#include "cli/slurm/file-pattern.h"

#include <inttypes.h>

#include "cli/output/format.h"
#include "cli/slurm/machine.h"

#define WIDEST 10
/* What Slurm gives for %a outside an array. */
#define NO_INDEX UINT64_C(4294967294)

static void append_text(const FileValues *values, const char *text, size_t size, Buffer *out) {
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '%' && values->id == 0)
            buffer_putc(out, '%');
        buffer_putc(out, text[i]);
    }
}

/* A number that the scheduler fills in for `letter`, unless the job has its id. */
static void append_id(const FileValues *values, int width, char letter, uint64_t number,
                      Buffer *out) {
    if (values->id == 0)
        buffer_printf(out, "%%%.0d%c", width, letter);
    else
        buffer_printf(out, "%0*" PRIu64, width, number);
}

/* Returns false for a letter that is no pattern. */
static bool append_value(const FileValues *values, int width, char letter, Buffer *out) {
    if (letter == 'A' && values->is_array)
        append_id(values, width, 'L', values->array_id, out);
    else if (letter == 'a' && values->is_array)
        append_id(values, width, 'a', values->index, out);
    else if (letter == 'A' || letter == 'j' || letter == 'J')
        append_id(values, width, 'j', values->id, out);
    else if (letter == 's' && values->step < 0)
        buffer_puts(out, "batch");
    else if (strchr("asnt", letter))
        buffer_printf(out, "%0*" PRIu64, width,
                      letter == 'a'   ? NO_INDEX
                      : letter == 's' ? (uint64_t)values->step
                      : letter == 't' ? values->rank
                                      : 0);
    else if (strchr("Nux%", letter)) {
        const Formatted user = format_user(geteuid());
        const char *text = letter == 'N'   ? machine_node_name()
                           : letter == 'u' ? user.text
                           : letter == 'x' ? values->name
                                           : "%";
        append_text(values, text, strlen(text), out);
    } else
        return false;
    if (letter == 'J' && values->step >= 0)
        buffer_printf(out, ".%" PRId64, values->step);
    return true;
}

void file_pattern_expand(const char *pattern, const FileValues *values, Buffer *out) {
    /* A backslash anywhere turns the patterns off, and quotes the character after it. */
    bool is_literal = strchr(pattern, '\\');
    for (const char *p = pattern; *p; p++) {
        if (*p == '%' && !is_literal) {
            const char *letter = p + 1 + strspn(p + 1, "0123456789");
            int width = letter > p + 1 ? (int)MIN(strtoul(p + 1, NULL, 10), WIDEST) : 0;
            if (*letter && append_value(values, width, *letter, out)) {
                p = letter;
                continue;
            }
        }
        if (*p == '\\' && !*++p)
            break;
        append_text(values, p, 1, out);
    }
}
