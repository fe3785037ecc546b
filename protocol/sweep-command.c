/* The command of one row of a sweep: its words, or a shell line with the row's values in it. */
#include <stdio.h>

#include "base/text.h"
#include "protocol/limits.h"
#include "protocol/placeholder.h"
#include "protocol/shell-value.h"

/* Each value is checked against each kind of restricted slot of its column. This bounds that
 * work. */
#define MOST_KINDS_OF_SLOT 16

/* A placeholder in a script. */
typedef struct Use {
    Placeholder placeholder;
    const char *spelling;
    int length;
} Use;

typedef struct Script {
    Buffer text; /* the words joined by spaces, with a NUL for each placeholder */
    ShellSlots scan;
    VECTOR(Use) uses; /* one for each slot */
} Script;

typedef VECTOR(size_t) SlotNumbers;

static bool is_script(const Dict *options) {
    return dict_get_bool(options, "shell") || dict_get_bool(options, "bash");
}

static void script_init(Script *script, const Sweep *sweep, const Dict *options) {
    StringList argv = dict_get_list(options, "argv");
    STRING_LIST_FOREACH (word, argv) {
        if (word > argv.data)
            buffer_putc(&script->text, ' ');
        for (const char *p = word; *p;) {
            Placeholder placeholder;
            size_t length = placeholder_match(sweep, word, p, &placeholder);
            if (length > 0)
                VECTOR_PUSH(&script->uses, (Use){placeholder, p, (int)length});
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
    free(script->uses.items);
}

typedef struct Filler {
    SweepRow row;
    SweepQuoting quoting;
    Buffer *out;
    Buffer *variables; /* gets those that the script refers to; may be NULL */
    size_t n_variables;
} Filler;

/* Without a batch, variable N has the value of column N. A part of a path, or a value of a batch,
 * gets a new variable after those. */
static size_t variable_for(const Filler *filler, const char *value) {
    const SweepRow *row = &filler->row;
    for (size_t i = 0; row->sweep->batch == 1 && i < row->values.n; i++)
        if (row->values.items[i] == value)
            return i;
    return row->sweep->columns.n + filler->n_variables;
}

static void fill_slot(Filler *filler, const ShellSlot *slot, Placeholder placeholder) {
    const Sweep *sweep = filler->row.sweep;
    if (placeholder.kind == PLACEHOLDER_SLOT && sweep->slot == 0) {
        buffer_puts(filler->out, "{%}");
        return;
    }
    bool has_variable = filler->quoting == SWEEP_SHELL && placeholder.kind <= PLACEHOLDER_POSITION;
    for (size_t i = 0; i < placeholder_count(&filler->row, placeholder); i++) {
        const char *value = placeholder_value(&filler->row, placeholder, i);
        char name[sizeof(SWEEP_VALUE_VARIABLE) + 20];
        size_t number = variable_for(filler, value);
        snprintf(name, sizeof(name), SWEEP_VALUE_VARIABLE "%zu", number);
        buffer_puts(filler->out, i > 0 ? " " : "");
        if (!shell_slot_fill(slot, value, has_variable ? name : NULL, filler->out) ||
            number < sweep->columns.n)
            continue;
        filler->n_variables++;
        if (filler->variables)
            buffer_printf(filler->variables, "%s=%s%c", name, value, '\0');
    }
}

static void append_script(const Sweep *sweep, uint64_t row, const Dict *options,
                          SweepQuoting quoting, Buffer *out, Buffer *variables) {
    _cleanup_(script_clear) Script script = {0};
    Filler filler = {{.sweep = sweep, .number = row}, quoting, out, variables, 0};
    script_init(&script, sweep, options);
    const char *text = buffer_string(&script.text);
    buffer_puts(out, text);

    for (size_t i = 0; i < script.uses.n; i++) {
        const ShellSlot *slot = &script.scan.slots.items[i];
        fill_slot(&filler, slot, script.uses.items[i].placeholder);
        buffer_puts(out, text + slot->offset + 1);
    }
    buffer_putc(out, '\0');
    sweep_row_clear(&filler.row);
}

/* If a short last batch has no value for the program, as for {3}, that is an empty word. Left out,
 * it would make the first argument the program. */
static void append_words(const Sweep *sweep, uint64_t row, StringList argv, Buffer *list) {
    if (argv.size == 0)
        return;
    size_t before = list->size, first = strlen(argv.data) + 1;
    sweep_expand_word(sweep, row, argv.data, list);
    if (list->size == before)
        string_list_add(list, "");
    sweep_expand_words(sweep, row, (StringList){argv.data + first, argv.size - first}, list);
}

void sweep_command(const Sweep *sweep, uint64_t row, const Dict *options, SweepQuoting quoting,
                   Buffer *list) {
    if (!sweep->commands && !is_script(options)) {
        append_words(sweep, row, dict_get_list(options, "argv"), list);
        return;
    }

    string_list_add(list, dict_get_bool(options, "bash") ? "bash" : "/bin/sh");
    string_list_add(list, "-c");
    if (sweep->commands)
        string_list_add(list, sweep_value(sweep, row, 0));
    else
        append_script(sweep, row, options, quoting, list, NULL);
}

void sweep_variables(const Sweep *sweep, uint64_t row, const Dict *options, Buffer *list) {
    if (sweep->rows.n == 0 || sweep->commands || !is_script(options))
        return;
    for (size_t i = 0; sweep->batch == 1 && i < sweep->columns.n; i++)
        buffer_printf(list, SWEEP_VALUE_VARIABLE "%zu=%s%c", i, sweep_value(sweep, row, i), '\0');
    _cleanup_buffer_ Buffer script = {0};
    append_script(sweep, row, options, SWEEP_SHELL, &script, list);
}

/* The values of a list are set apart by spaces. Outside quotes, text that touches the placeholder
 * would so reach only the first or the last of them. */
static int check_list(const Script *script, size_t i, Error *error) {
    const ShellSlot *slot = &script->scan.slots.items[i];
    const Use *use = &script->uses.items[i];
    const char *p = script->text.data + slot->offset;
    bool starts_word = slot->offset == 0 || (p[-1] && strchr(" \t\n;&|(", p[-1]));
    bool ends_word = slot->offset + 1 == script->text.size || (p[1] && strchr(" \t\n;&|)<>", p[1]));
    if (!shell_slot_is_restricted(slot) && slot->context != SHELL_PARAMETER_WORD &&
        (slot->context != SHELL_UNQUOTED || (starts_word && ends_word)))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "%.*s stands for several values, so in a shell line it must be a word by "
                     "itself, or in quotes\nloop over them: for x in %.*s; do ...; done",
                     use->length, use->spelling, use->length, use->spelling);
}

/* Adds slot i to those that need checking, unless one of them takes the same values. */
static int add_restricted(const Script *script, size_t i, size_t most, SlotNumbers *restricted,
                          Error *error) {
    for (size_t j = 0; j < restricted->n; j++) {
        size_t other = restricted->items[j];
        if (memcmp(&script->uses.items[i].placeholder, &script->uses.items[other].placeholder,
                   sizeof(Placeholder)) == 0 &&
            shell_slots_are_alike(&script->scan.slots.items[i], &script->scan.slots.items[other]))
            return 0;
    }
    if (restricted->n == most)
        return error_set(error, ERROR_LIMIT,
                         "placeholders stand in more than %zu kinds of place where the shell "
                         "cannot quote them\npass them in variables, with -e",
                         most);
    VECTOR_PUSH(restricted, i);
    return 0;
}

static int check_row(SweepRow *row, const Script *script, const SlotNumbers *restricted,
                     Error *error) {
    for (size_t i = 0; i < restricted->n; i++) {
        const Use *use = &script->uses.items[restricted->items[i]];
        const char *value = placeholder_value(row, use->placeholder, 0);
        const char *place =
            shell_slot_refusal(&script->scan.slots.items[restricted->items[i]], value);
        if (!place)
            continue;
        _cleanup_buffer_ Buffer shown = {0};
        text_append_printable(&shown, value, strnlen(value, 80));
        return error_set(error, ERROR_INVALID,
                         "the shell would not take the value '%s' as it is: %.*s stands %s\n"
                         "put it elsewhere, or pass it in a variable: -e 'NAME=%.*s'",
                         buffer_string(&shown), use->length, use->spelling, place, use->length,
                         use->spelling);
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
    _cleanup_vector_ SlotNumbers restricted = {0};
    script_init(&script, sweep, options);
    int r = 0;
    for (size_t i = 0; r >= 0 && i < script.uses.n; i++)
        if (placeholder_is_list(sweep, script.uses.items[i].placeholder))
            r = check_list(&script, i, error);
        else if (shell_slot_is_restricted(&script.scan.slots.items[i]))
            r = add_restricted(&script, i, MOST_KINDS_OF_SLOT * MAX(sweep->columns.n, 1),
                               &restricted, error);

    const Sweep started = sweep_in_slot(sweep, 1);
    for (uint64_t number = 0; r >= 0 && restricted.n > 0 && number < sweep->n_rows; number++) {
        _cleanup_sweep_row_ SweepRow row = {.sweep = &started, .number = number};
        r = check_row(&row, &script, &restricted, error);
    }
    return r;
}

/* Marks the columns whose values go to ssh or sh -c in a command that is a list of words. For a
 * shell line, SLOT_READ_AGAIN says the same. */
static void mark_words_read_again(const Sweep *sweep, StringList argv, bool *columns) {
    const char *program = "", *option = "";
    STRING_LIST_FOREACH (word, argv) {
        bool is_code = streq(argv.data, "ssh") ||
                       shell_takes_script(program, strlen(program), option, strlen(option));
        Placeholder placeholder;
        for (const char *p = word; is_code && *p; p++)
            if (placeholder_match(sweep, word, p, &placeholder) > 0)
                placeholder_mark_columns(sweep, placeholder, columns);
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
    for (size_t i = 0; i < script.uses.n; i++)
        if (script.scan.slots.items[i].flags & SLOT_READ_AGAIN)
            placeholder_mark_columns(sweep, script.uses.items[i].placeholder, read_again);
    if (!memchr(read_again, true, sizeof(read_again)))
        return NULL;

    const char *value = sweep->rows.items[0];
    for (size_t i = 0; i < sweep->n_values; i++, value += strlen(value) + 1)
        if (read_again[i % sweep->columns.n] && !text_is_shell_safe(value))
            return value;
    return NULL;
}
