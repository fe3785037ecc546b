#include "protocol/pattern.h"

#include "base/alloc.h"

#define WIDEST 10 /* the most digits that a number is padded to, as in Slurm */

static const char *find_pattern(const char *text, bool is_literal, char *ret_letter,
                                const char **ret_end) {
    for (const char *p = text; *(p += strcspn(p, is_literal ? "%" : "{%")); p++) {
        if (*p == '{') {
            const char *close = p + 1 + strcspn(p + 1, "{}");
            p = *close == '}' ? close : p;
            continue;
        }
        const char *letter = p + 1 + strspn(p + 1, "0123456789");
        *ret_letter = *letter;
        *ret_end = pattern_is_known(*letter) ? letter + 1 : letter;
        return p;
    }
    return NULL;
}

const char *pattern_next(const char *text, char *ret_letter, const char **ret_end) {
    return find_pattern(text, false, ret_letter, ret_end);
}

bool pattern_is_known(char letter) {
    return letter && strchr("jALarxug%", letter);
}

bool pattern_applies(const Sweep *sweep, const char *text) {
    return text && strchr(text, '%') && !(sweep->marker && strchr(sweep->marker, '%'));
}

bool pattern_uses(const char *text, const char *letters) {
    for (char letter; text && pattern_next(text, &letter, &text);)
        if (letter && strchr(letters, letter))
            return true;
    return false;
}

/* Returns false if the pattern at p has no value. */
static bool append_value(const char *p, char letter, const PatternValues *values, uint64_t index,
                         Buffer *out) {
    int width = (int)MIN(strtoul(p + 1, NULL, 10), WIDEST);
    uint64_t number = letter == 'j'   ? values->id
                      : letter == 'A' ? values->first_id
                      : letter == 'L' ? values->last_id
                                      : 0;
    const char *text = letter == 'x'   ? values->name
                       : letter == 'u' ? values->user
                       : letter == 'g' ? values->gpus
                                       : NULL;
    if (letter == '%')
        buffer_putc(out, '%');
    else if (letter == 'a' || letter == 'r')
        buffer_printf(out, "%0*" PRIu64, width, letter == 'a' ? index : values->restarts);
    else if (number > 0)
        buffer_printf(out, "%0*" PRIu64, width, number);
    else if (text)
        buffer_puts(out, text);
    else
        return false;
    return true;
}

void pattern_expand(const char *text, const PatternValues *values, const Sweep *sweep, uint64_t row,
                    Buffer *out) {
    const char *p, *end = text;
    for (char letter; (p = find_pattern(end, sweep->is_literal, &letter, &end));) {
        if (!pattern_is_known(letter))
            continue;
        _cleanup_free_ char *plain = xasprintf("%.*s", (int)(p - text), text);
        sweep_expand(sweep, row, plain, SWEEP_PLAIN, out);
        if (!append_value(p, letter, values, sweep_index(sweep, row), out))
            buffer_append(out, p, (size_t)(end - p));
        text = end;
    }
    sweep_expand(sweep, row, text, SWEEP_PLAIN, out);
}
