/* Fills in the placeholders of texts that no shell reads. */
#include "protocol/placeholder.h"

/* Stands for all values of a list, in place of the number of one. */
#define JOINED SIZE_MAX

typedef struct Expansion {
    bool found;
    bool is_missing; /* the text is only a placeholder, which has no value in this row */
    size_t n_copies; /* the length of the longest list */
} Expansion;

/* Appends the text with value `copy` of each list. */
static Expansion expand(SweepRow *row, const char *text, size_t copy, Buffer *out) {
    Expansion expansion = {.n_copies = 1};
    const char *plain = text, *p = text;
    while (*p) {
        Placeholder placeholder;
        size_t length = placeholder_match(row->sweep, text, p, &placeholder);
        if (length == 0) {
            p++;
            continue;
        }
        buffer_append(out, plain, (size_t)(p - plain));
        size_t n = placeholder_count(row, placeholder);
        size_t first = copy != JOINED && placeholder_is_list(row->sweep, placeholder) ? copy : 0;
        buffer_puts(out, placeholder_value(row, placeholder, first));
        for (size_t i = 1; copy == JOINED && i < n; i++) {
            buffer_putc(out, ' ');
            buffer_puts(out, placeholder_value(row, placeholder, i));
        }
        expansion =
            (Expansion){true, n == 0 && p == text && !p[length], MAX(expansion.n_copies, n)};
        plain = p += length;
    }
    buffer_append(out, plain, (size_t)(p - plain));
    return expansion;
}

bool sweep_expand(const Sweep *sweep, uint64_t row, const char *text, SweepQuoting quoting,
                  Buffer *out) {
    assert(quoting == SWEEP_PLAIN);
    _cleanup_sweep_row_ SweepRow values = {.sweep = sweep, .number = row};
    return expand(&values, text, JOINED, out).found;
}

void sweep_expand_words(const Sweep *sweep, uint64_t row, StringList words, Buffer *list) {
    _cleanup_sweep_row_ SweepRow values = {.sweep = sweep, .number = row};
    STRING_LIST_FOREACH (word, words)
        for (size_t copy = 0, n_copies = 1; copy < n_copies; copy++) {
            const Expansion expansion = expand(&values, word, copy, list);
            n_copies = expansion.n_copies;
            if (!expansion.is_missing)
                buffer_putc(list, '\0');
        }
}
