#include "protocol/shell-value.h"

#include "base/text.h"

/* Shell text that expands to nothing. It separates a value from the text before it where quotes
 * cannot. */
#define NOTHING "${_+}"

static bool consists_of(const char *text, const char *characters) {
    return *text && text[strspn(text, characters)] == '\0';
}

static bool could_end_here_document(const ShellSlot *slot, const char *value) {
    size_t size = strlen(value);
    return (slot->flags & SLOT_MAY_END) &&
           (size == slot->ending_size || (slot->flags & SLOT_SHARES_LINE)) &&
           memmem(slot->ending, slot->ending_size, value, size);
}

/* Whether the value could end the here-document, or meet a bug of dash: in a line that begins like
 * the delimiter and goes on with a byte above 127, dash loses that byte. */
static bool resembles_delimiter(const ShellSlot *slot, const char *value) {
    if (!slot->ending)
        return false;
    size_t n = 0;
    while (value[n] && value[n] == slot->ending[n])
        n++;
    return could_end_here_document(slot, value) ||
           ((n > 0 || (slot->flags & SLOT_IN_DELIMITER_PREFIX)) && (unsigned char)value[n] > 127);
}

/* Whether a value made of ordinary characters would still mean something in an unquoted word. */
static bool changes_word(unsigned flags, const char *value) {
    static const char reserved[] = "case coproc done elif else esac fi for function if in select "
                                   "then time until while";
    if ((flags & SLOT_STARTS_COMMAND) &&
        (strchr(value, '=') || strchr("+-", *value) || strstr(reserved, value)))
        return true;
    return (flags & SLOT_IN_CONDITION) || ((flags & SLOT_IN_BRACKETS) && strpbrk(value, ",.-")) ||
           ((flags & SLOT_BEFORE_REDIRECT) && consists_of(value, "0123456789"));
}

/* A number with a leading zero would be octal. */
static bool is_decimal(unsigned flags, const char *value) {
    const char *digits = value + (*value == '-' && !(flags & (SLOT_AFTER_COLON | SLOT_AFTER_BASE)));
    return consists_of(digits, "0123456789") &&
           (*digits != '0' || !digits[1] || (flags & SLOT_AFTER_BASE));
}

/* Within a command substitution, bash looks for quotes and parentheses even in a quoted
 * here-document. */
static bool fits_quoted_here_document(const ShellSlot *slot, const char *value) {
    if (slot->level > 0 || slot->obstacle)
        return text_is_shell_safe(value);
    if ((slot->flags & SLOT_LOSES_TABS) &&
        (*value == '\t' || (!*value && (slot->flags & SLOT_BEFORE_TAB))))
        return false;
    return !strchr(value, '\n');
}

/* Whether the value can be written into the slot with nothing around it. */
static bool stands_as_it_is(const ShellSlot *slot, const char *value) {
    if ((slot->flags & SLOT_JOINS_PREVIOUS) || resembles_delimiter(slot, value))
        return false;
    switch (slot->context) {
    case SHELL_UNQUOTED:
        return text_is_shell_safe(value) && !changes_word(slot->flags, value);
    case SHELL_QUOTED_HERE_DOCUMENT:
        return fits_quoted_here_document(slot, value);
    case SHELL_ARITHMETIC:
        return is_decimal(slot->flags, value);
    case SHELL_PARAMETER_NAME:
    case SHELL_PARAMETER_WORD:
        return consists_of(value, SHELL_NAME_CHARACTERS);
    case SHELL_AFTER_DOLLAR:
    case SHELL_DELIMITER:
        return false;
    default:
        return text_is_shell_safe(value);
    }
}

static const char *restriction(const ShellSlot *slot) {
    switch (slot->context) {
    case SHELL_QUOTED_HERE_DOCUMENT:
        return "in a here-document with a quoted delimiter";
    case SHELL_ARITHMETIC:
        return "in arithmetic, which takes only whole numbers without leading zeros";
    case SHELL_PARAMETER_NAME:
        return "in the name or subscript of a variable";
    case SHELL_AFTER_DOLLAR:
        return "right after a $";
    case SHELL_DELIMITER:
        return "in the delimiter of a here-document";
    default:
        return slot->obstacle;
    }
}

bool shell_slot_is_restricted(const ShellSlot *slot) {
    return restriction(slot) != NULL;
}

bool shell_slots_are_alike(const ShellSlot *a, const ShellSlot *b) {
    return a->context == b->context && a->flags == b->flags && !a->level == !b->level &&
           a->obstacle == b->obstacle && !a->ending == !b->ending &&
           a->ending_size == b->ending_size &&
           (!a->ending || !b->ending || streq(a->ending, b->ending));
}

const char *shell_slot_refusal(const ShellSlot *slot, const char *value) {
    return stands_as_it_is(slot, value) ? NULL : restriction(slot);
}

/* Puts a backslash before each `special` character, and `after_newline` after each newline. That
 * expands to nothing, and keeps a line of the text from ending a here-document or losing its
 * tabs. */
static void append_escaped(Buffer *out, const char *text, const char *special,
                           const char *after_newline) {
    for (const char *p = text; *p; p++) {
        if (strchr(special, *p))
            buffer_putc(out, '\\');
        buffer_putc(out, *p);
        if (*p == '\n')
            buffer_puts(out, after_newline);
    }
}

static void append_quoted(const ShellSlot *slot, const char *value, Buffer *out) {
    bool in_document = slot->flags & SLOT_IN_HERE_DOCUMENT;
    bool stands_apart =
        (slot->flags & (SLOT_JOINS_PREVIOUS | SLOT_LOSES_TABS)) || resembles_delimiter(slot, value);
    if (slot->context == SHELL_COMMENT)
        text_append_printable(out, value, strlen(value));
    else if (slot->context == SHELL_HERE_DOCUMENT) {
        buffer_puts(out, stands_apart ? NOTHING : "");
        append_escaped(out, value, "\\$`", NOTHING);
    } else if (slot->context == SHELL_DOUBLE_QUOTES) {
        buffer_puts(out, stands_apart ? NOTHING : "");
        append_escaped(out, value, "\\$`\"", in_document ? NOTHING : "");
    } else if (slot->context == SHELL_PARAMETER_WORD || in_document || text_is_shell_safe(value)) {
        buffer_putc(out, '"');
        append_escaped(out, value, "\\$`\"", in_document ? NOTHING : "");
        buffer_putc(out, '"');
    } else
        text_append_shell_word(out, value);
}

bool shell_slot_fill(const ShellSlot *slot, const char *value, const char *variable, Buffer *out) {
    if (stands_as_it_is(slot, value)) {
        buffer_puts(out, value);
        return false;
    }

    /* Single quotes are closed before the value and opened again after it. */
    bool leaves_quotes =
        slot->context == SHELL_SINGLE_QUOTES || slot->context == SHELL_DOLLAR_QUOTES;
    bool is_quoted = slot->context == SHELL_DOUBLE_QUOTES || slot->context == SHELL_HERE_DOCUMENT;
    buffer_puts(out, leaves_quotes ? "'" : "");
    if (variable)
        buffer_printf(out, is_quoted ? "${%s}" : "\"${%s}\"", variable);
    else {
        _cleanup_buffer_ Buffer quoted = {0};
        append_quoted(slot, value, &quoted);
        append_escaped(out, buffer_string(&quoted), slot->flags & SLOT_IN_BACKQUOTES ? "\\`" : "",
                       "");
    }
    buffer_puts(out, !leaves_quotes ? "" : slot->context == SHELL_DOLLAR_QUOTES ? "$'" : "'");
    return variable != NULL;
}
