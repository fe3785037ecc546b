#include "protocol/placeholder.h"

#include <strings.h>

#include "base/casefold.h"
#include "base/text.h"

#define MOST_POSITION_DIGITS 7

static const char *const suffixes[MODIFIER_COUNT] = {
    [MODIFIER_NONE] = "",      [MODIFIER_NO_EXTENSION] = ".", [MODIFIER_BASENAME] = "/",
    [MODIFIER_DIRNAME] = "//", [MODIFIER_STEM] = "/.",
};

/* Reads a modifier and the closing brace. Returns their length, or 0. */
static size_t match_ending(const char *p, Modifier *ret) {
    for (Modifier modifier = 0; modifier < MODIFIER_COUNT; modifier++) {
        const char *end = startswith(p, suffixes[modifier]);
        if (end && *end == '}') {
            *ret = modifier;
            return (size_t)(end + 1 - p);
        }
    }
    return 0;
}

/* The column that `size` bytes name, or -1. An exact spelling is tried before case folding: "Maße"
 * and "Masse" fold alike, and can both be columns. */
static int find_column(const Sweep *sweep, const char *name, size_t size) {
    for (size_t i = 0; size > 0 && i < sweep->columns.n; i++)
        if (strncasecmp(name, sweep->columns.items[i], size) == 0 && !sweep->columns.items[i][size])
            return (int)i;

    if (sweep->folded.n == 0 && text_plain_length(name, size) == size)
        return -1;
    _cleanup_free_ char *folded = casefold(name, size);
    for (size_t i = 0; size > 0 && i < sweep->columns.n; i++)
        if (strcasecmp(folded,
                       sweep->folded.n ? sweep->folded.items[i] : sweep->columns.items[i]) == 0)
            return (int)i;
    return -1;
}

/* These return the length of what follows the opening brace, or 0. A column's own name may have
 * braces, or end like a modifier, so whole names are tried first. */
static size_t match_column(const Sweep *sweep, const char *name, Placeholder *ret) {
    *ret = (Placeholder){.kind = PLACEHOLDER_COLUMN};
    for (; (size_t)ret->number < sweep->columns.n; ret->number++) {
        const char *column = sweep->columns.items[ret->number];
        size_t size = strlen(column);
        if (size > 0 && strncasecmp(name, column, size) == 0 && name[size] == '}')
            return size + 1;
    }

    size_t size = strcspn(name, "{}"), longest_suffix = sweep->has_modifiers ? strlen("//") : 0;
    for (size_t n = 0; n <= longest_suffix && n < size; n++)
        if (match_ending(name + size - n, &ret->modifier) > 0 &&
            (ret->number = find_column(sweep, name, size - n)) >= 0)
            return size + 1;
    return 0;
}

/* Whether {2} at p is the repeat count of a regular expression, as in [0-9]{2} or \d{2}. */
static bool is_repeat_count(const char *text, const char *p) {
    return (p > text && strchr("])", p[-1])) ||
           (p > text + 1 && p[-2] == '\\' && strchr("dDsSwW", p[-1]));
}

static size_t match_symbol(const Sweep *sweep, const char *text, const char *p, Placeholder *ret) {
    const char *name = p + 1, *digits = name + (*name == '-');
    if (startswith(name, "#}") || startswith(name, "%}")) {
        *ret = (Placeholder){.kind = *name == '#' ? PLACEHOLDER_NUMBER : PLACEHOLDER_SLOT};
        return 2;
    }
    *ret = (Placeholder){.kind = PLACEHOLDER_NAMELESS};
    if (sweep->n_nameless == 0 || *name == '}')
        return 0;
    size_t n_digits = strspn(digits, "0123456789");
    if (n_digits == 0)
        return match_ending(name, &ret->modifier);

    size_t ending = match_ending(digits + n_digits, &ret->modifier);
    if (!sweep->has_positions || ending == 0 || *digits == '0' || n_digits > MOST_POSITION_DIGITS ||
        is_repeat_count(text, p))
        return 0;
    ret->kind = PLACEHOLDER_POSITION;
    ret->number = (int)strtol(name, NULL, 10);
    return (size_t)abs(ret->number) <= sweep->n_nameless * sweep->batch
               ? (size_t)(digits - name) + n_digits + ending
               : 0;
}

size_t placeholder_match(const Sweep *sweep, const char *text, const char *p, Placeholder *ret) {
    if (sweep->is_literal)
        return 0;
    /* "${name}" is a shell variable, not a placeholder. */
    if (*p == '{' && !(p > text && p[-1] == '$')) {
        size_t size = match_column(sweep, p + 1, ret);
        if (size > 0 || (sweep->has_symbols && (size = match_symbol(sweep, text, p, ret)) > 0))
            return size + 1;
    }
    if (!sweep->marker || *p != *sweep->marker || !startswith(p, sweep->marker))
        return 0;
    *ret = (Placeholder){.kind = sweep->runs.n > 0 ? PLACEHOLDER_INDEX : PLACEHOLDER_NAMELESS};
    return strlen(sweep->marker);
}

bool placeholder_is_used(const Sweep *sweep, const char *text, PlaceholderKind kind) {
    for (const char *p = text; *p;) {
        Placeholder placeholder;
        size_t length = placeholder_match(sweep, text, p, &placeholder);
        if (length > 0 && placeholder.kind == kind)
            return true;
        p += MAX(length, 1);
    }
    return false;
}

bool placeholder_is_list(const Sweep *sweep, Placeholder placeholder) {
    if (placeholder.kind == PLACEHOLDER_NAMELESS)
        return sweep->batch * sweep->n_nameless > 1;
    return placeholder.kind == PLACEHOLDER_COLUMN && sweep->batch > 1;
}

void placeholder_mark_columns(const Sweep *sweep, Placeholder placeholder, bool *columns) {
    if (placeholder.kind == PLACEHOLDER_COLUMN)
        columns[placeholder.number] = true;
    if (placeholder.kind != PLACEHOLDER_NAMELESS && placeholder.kind != PLACEHOLDER_POSITION)
        return;

    /* In a batch, positions go round the nameless columns. */
    int offset = placeholder.number - (placeholder.number > 0);
    for (size_t i = 0; i < sweep->columns.n; i++)
        if (!*sweep->columns.items[i])
            columns[i] |=
                placeholder.kind == PLACEHOLDER_NAMELESS || offset-- % (int)sweep->n_nameless == 0;
}

void sweep_row_clear(SweepRow *row) {
    free(row->values.items);
    free(row->nameless.items);
    buffer_clear(&row->text);
}

static void find_values(SweepRow *row) {
    const Sweep *sweep = row->sweep;
    const char *value = sweep->rows.items[row->number];
    for (size_t i = 0, n = sweep_row_size(sweep, row->number); i < n; i++) {
        VECTOR_PUSH(&row->values, value);
        if (!*sweep->columns.items[i % sweep->columns.n])
            VECTOR_PUSH(&row->nameless, value);
        value += strlen(value) + 1;
    }
}

size_t placeholder_count(SweepRow *row, Placeholder placeholder) {
    if (placeholder.kind > PLACEHOLDER_POSITION)
        return 1;
    if (row->values.n == 0)
        find_values(row);
    if (placeholder.kind == PLACEHOLDER_POSITION)
        return (size_t)abs(placeholder.number) <= row->nameless.n;
    return placeholder.kind == PLACEHOLDER_NAMELESS ? row->nameless.n
                                                    : row->values.n / row->sweep->columns.n;
}

static const char *whole_value(const SweepRow *row, Placeholder placeholder, size_t i) {
    size_t number = (size_t)abs(placeholder.number);
    if (placeholder.kind == PLACEHOLDER_COLUMN)
        return row->values.items[i * row->sweep->columns.n + number];
    if (placeholder.kind == PLACEHOLDER_POSITION)
        i = placeholder.number > 0 ? number - 1 : row->nameless.n - number;
    return row->nameless.items[i];
}

/* As dirname(1) prints it. */
static void append_dirname(Buffer *out, const char *path) {
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/')
        size--;
    while (size > 0 && path[size - 1] != '/')
        size--;
    while (size > 1 && path[size - 1] == '/')
        size--;
    buffer_append(out, size > 0 ? path : ".", MAX(size, 1));
}

/* As in GNU parallel, the base name is all that follows the last slash, and the extension is all of
 * it from the last dot on. */
static void append_part(Buffer *out, const char *path, Modifier modifier) {
    const char *slash = strrchr(path, '/'), *base = slash ? slash + 1 : path;
    const char *start = modifier == MODIFIER_NO_EXTENSION ? path : base;
    const char *dot = modifier == MODIFIER_BASENAME ? NULL : strrchr(base, '.');
    if (modifier == MODIFIER_DIRNAME)
        append_dirname(out, path);
    else
        buffer_append(out, start, dot ? (size_t)(dot - start) : strlen(start));
}

const char *placeholder_value(SweepRow *row, Placeholder placeholder, size_t i) {
    const Sweep *sweep = row->sweep;
    if (i >= placeholder_count(row, placeholder))
        return "";

    buffer_truncate(&row->text, 0);
    if (placeholder.kind == PLACEHOLDER_INDEX)
        buffer_printf(&row->text, "%" PRIu64, sweep_index(sweep, row->number));
    else if (placeholder.kind == PLACEHOLDER_NUMBER)
        buffer_printf(&row->text, "%" PRIu64, row->number + 1);
    else if (placeholder.kind == PLACEHOLDER_SLOT && sweep->slot == 0)
        return "{%}";
    else if (placeholder.kind == PLACEHOLDER_SLOT)
        buffer_printf(&row->text, "%" PRIu32, sweep->slot);
    else if (placeholder.modifier == MODIFIER_NONE)
        return whole_value(row, placeholder, i);
    else
        append_part(&row->text, whole_value(row, placeholder, i), placeholder.modifier);
    must(buffer_status(&row->text));
    return buffer_string(&row->text);
}
