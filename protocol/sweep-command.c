/* The command of one row of a sweep: its words, or a shell line with the row's values in it. */
#include <stdio.h>

#include "base/text.h"
#include "protocol/limits.h"
#include "protocol/shell-value.h"
#include "protocol/sweep.h"

/* Each value is checked against each kind of restricted slot of its column. This bounds that
 * work. */
#define MOST_KINDS_OF_SLOT 16

typedef struct Script {
    Buffer text; /* the words joined by spaces, with a NUL for each placeholder */
    ShellSlots scan;
    VECTOR(size_t) columns; /* of each slot */
} Script;

typedef struct SlotKinds {
    const ShellSlot *items[MOST_KINDS_OF_SLOT];
    size_t n;
} SlotKinds;

static bool is_script(const Dict *options) {
    return dict_get_bool(options, "shell") || dict_get_bool(options, "bash");
}

static void script_init(Script *script, const Sweep *sweep, const Dict *options) {
    StringList argv = dict_get_list(options, "argv");
    STRING_LIST_FOREACH (word, argv) {
        if (word > argv.data)
            buffer_putc(&script->text, ' ');
        for (const char *p = word; *p;) {
            size_t column, length = sweep_match(sweep, word, p, &column);
            if (length > 0)
                VECTOR_PUSH(&script->columns, column);
            buffer_putc(&script->text, length > 0 ? '\0' : *p);
            p += MAX(length, 1);
        }
    }
    must(buffer_status(&script->text));
    shell_scan(&script->text, dict_get_bool(options, "bash"), &script->scan);
}

static void script_clear(Script *script) {
    buffer_clear(&script->text);
    shell_slots_clear(&script->scan);
    free(script->columns.items);
}

static void append_script(const Sweep *sweep, uint64_t row, const Dict *options,
                          SweepQuoting quoting, Buffer *out) {
    _cleanup_(script_clear) Script script = {0};
    script_init(&script, sweep, options);
    const char *text = buffer_string(&script.text);
    buffer_puts(out, text);

    for (size_t i = 0; i < script.columns.n; i++) {
        const ShellSlot *slot = &script.scan.slots.items[i];
        char variable[sizeof(SWEEP_VALUE_VARIABLE) + 20];
        snprintf(variable, sizeof(variable), SWEEP_VALUE_VARIABLE "%zu", script.columns.items[i]);
        shell_slot_fill(slot, sweep_text(sweep, row, script.columns.items[i], &(SweepDigits){0}),
                        quoting == SWEEP_SHELL && sweep->runs.n == 0 ? variable : NULL, out);
        buffer_puts(out, text + slot->offset + 1);
    }
    buffer_putc(out, '\0');
}

void sweep_command(const Sweep *sweep, uint64_t row, const Dict *options, SweepQuoting quoting,
                   Buffer *list) {
    if (!sweep->commands && !is_script(options)) {
        STRING_LIST_FOREACH (word, dict_get_list(options, "argv")) {
            sweep_expand(sweep, row, word, SWEEP_PLAIN, list);
            buffer_putc(list, '\0');
        }
        return;
    }

    string_list_add(list, dict_get_bool(options, "bash") ? "bash" : "/bin/sh");
    string_list_add(list, "-c");
    if (sweep->commands)
        string_list_add(list, sweep_value(sweep, row, 0));
    else
        append_script(sweep, row, options, quoting, list);
}

static bool add_kind(SlotKinds *kinds, const ShellSlot *slot) {
    for (size_t i = 0; i < kinds->n; i++)
        if (shell_slots_are_alike(kinds->items[i], slot))
            return true;
    if (kinds->n == MOST_KINDS_OF_SLOT)
        return false;
    kinds->items[kinds->n++] = slot;
    return true;
}

static int refuse_value(const Sweep *sweep, size_t column, const char *value, const char *place,
                        Error *error) {
    const char *name = sweep->columns.n > 0 ? sweep->columns.items[column] : "";
    _cleanup_free_ char *placeholder = *name ? xasprintf("{%s}", name) : xstrdup(sweep->marker);
    _cleanup_buffer_ Buffer shown = {0};
    text_append_printable(&shown, value, strnlen(value, 80));
    return error_set(error, ERROR_INVALID,
                     "the shell would not take the value '%s' as it is: %s stands %s\n"
                     "put it elsewhere, or pass it in a variable: -e 'NAME=%s'",
                     buffer_string(&shown), placeholder, place, placeholder);
}

static int check_row(const Sweep *sweep, uint64_t row, const SlotKinds *kinds, size_t n_columns,
                     Error *error) {
    SweepDigits digits;
    const char *value = sweep_text(sweep, row, 0, &digits);
    for (size_t column = 0; column < n_columns; column++, value += strlen(value) + 1)
        for (size_t i = 0; i < kinds[column].n; i++) {
            const char *place = shell_slot_refusal(kinds[column].items[i], value);
            if (place)
                return refuse_value(sweep, column, value, place, error);
        }
    return 0;
}

int sweep_check_script(const Sweep *sweep, const Dict *options, Error *error) {
    if (sweep->commands && sweep->columns.n > 1)
        return error_set(error, ERROR_INVALID,
                         "a row of commands is one shell line, but there are %zu columns",
                         sweep->columns.n);
    if (sweep->n_rows == 0 || sweep->commands || !is_script(options))
        return 0;

    _cleanup_(script_clear) Script script = {0};
    script_init(&script, sweep, options);
    _cleanup_free_ SlotKinds *kinds = xcalloc(MAX(sweep->columns.n, 1), sizeof(SlotKinds));
    size_t n_columns = 0;
    for (size_t i = 0; i < script.columns.n; i++) {
        size_t column = script.columns.items[i];
        if (!shell_slot_is_restricted(&script.scan.slots.items[i]))
            continue;
        if (!add_kind(&kinds[column], &script.scan.slots.items[i]))
            return error_set(error, ERROR_LIMIT,
                             "a placeholder stands in more than %d kinds of place where the shell "
                             "cannot quote it\npass it in a variable, with -e",
                             MOST_KINDS_OF_SLOT);
        n_columns = MAX(n_columns, column + 1);
    }

    int r = 0;
    for (uint64_t row = 0; r >= 0 && n_columns > 0 && row < sweep->n_rows; row++)
        r = check_row(sweep, row, kinds, n_columns, error);
    return r;
}

/* Marks the columns whose values go to ssh or sh -c in a command that is a list of words. For a
 * shell line, SLOT_READ_AGAIN says the same. */
static void mark_words_read_again(const Sweep *sweep, StringList argv, bool *columns) {
    const char *program = "", *option = "";
    STRING_LIST_FOREACH (word, argv) {
        bool is_code = streq(argv.data, "ssh") ||
                       shell_takes_script(program, strlen(program), option, strlen(option));
        size_t column;
        for (const char *p = word; is_code && *p; p++)
            if (sweep_match(sweep, word, p, &column) > 0)
                columns[column] = true;
        program = TAKE(option, word);
    }
}

const char *sweep_find_value_read_as_code(const Sweep *sweep, const Dict *options) {
    _cleanup_(script_clear) Script script = {0};
    bool read_again[LIMIT_COLUMNS] = {0};
    if (is_script(options))
        script_init(&script, sweep, options);
    else
        mark_words_read_again(sweep, dict_get_list(options, "argv"), read_again);
    for (size_t i = 0; i < script.columns.n; i++)
        if (script.scan.slots.items[i].flags & SLOT_READ_AGAIN)
            read_again[script.columns.items[i]] = true;

    for (size_t row = 0; row < sweep->rows.n; row++) {
        const char *value = sweep->rows.items[row];
        for (size_t column = 0; column < sweep->columns.n; column++, value += strlen(value) + 1)
            if (read_again[column] && !text_is_shell_safe(value))
                return value;
    }
    return NULL;
}
