/* The shell scanner's part for what a word can hold: quotes, escapes, parameters, substitutions and
 * arithmetic. */
#include "protocol/shell-scan-private.h"

#define DEEPEST_NESTING 64

const ShellContext scan_in_arithmetic = SHELL_ARITHMETIC, scan_in_name = SHELL_PARAMETER_NAME;

static const char unclear[] = "after quoting that shells read in different ways";

ShellSlot *scan_slot(Scanner *s, ShellContext context, unsigned flags) {
    ShellSlot *slot = &s->result->slots.items[s->next_slot++];
    assert(s->text + slot->offset == s->p);
    slot->context = s->scope.context && context < SHELL_AFTER_DOLLAR ? *s->scope.context : context;
    slot->flags = flags | s->scope.flags | (s->p == s->name_end ? SLOT_JOINS_PREVIOUS : 0);
    slot->level = s->scope.level;
    if (s->unclear_from && s->p >= s->unclear_from)
        slot->obstacle = unclear;
    if (slot->context == SHELL_ARITHMETIC && s->p > s->text)
        slot->flags |= s->p[-1] == ':' ? SLOT_AFTER_COLON : s->p[-1] == '#' ? SLOT_AFTER_BASE : 0;
    s->p++;
    return slot;
}

void scan_verbatim(Scanner *s, ShellContext context, const char *closer) {
    while (!at_end(s) && !at_one_of(s, closer)) {
        if (at_slot(s))
            scan_slot(s, context, 0);
        else
            s->p++;
    }
}

static void scan_escaped(Scanner *s, ShellContext context) {
    if (at_slot(s))
        scan_slot(s, context, context == SHELL_DOLLAR_QUOTES ? SLOT_JOINS_PREVIOUS : 0)->obstacle =
            "after a backslash";
    else if (!at_end(s) && *s->p++ == '\n' && s->name_end == s->p - 2)
        s->name_end = s->p;
}

/* Some sh read $'...' as a $ and plain single quotes. */
static void scan_dollar_quotes(Scanner *s) {
    unsigned flags = 0;
    while (!at_end(s) && !take(s, "'")) {
        if (at_slot(s)) {
            ShellSlot *slot = scan_slot(s, SHELL_DOLLAR_QUOTES, flags);
            if (!s->bash)
                slot->obstacle = "within $'...', which needs --bash";
        } else if (*s->p++ == '\\') {
            if (!s->bash && at_one_of(s, "'"))
                lose_track(s, s->p);
            flags = SLOT_JOINS_PREVIOUS;
            scan_escaped(s, SHELL_DOLLAR_QUOTES);
        }
    }
}

/* The shell removes backslashes before it parses the commands in backquotes, so the quoting is
 * unclear from the first backslash on. */
static void scan_backquotes(Scanner *s) {
    const Scope outer = s->scope;
    const char *end = s->p, *escape = NULL, *unclear_before = s->unclear_from;
    for (; end < outer.end && *end != '`'; end++)
        if (*end == '\\' && end + 1 < outer.end && end[1] && strchr("\\`$\"", end[1])) {
            escape = escape ?: end;
            end++;
        }
    if (escape)
        lose_track(s, escape);

    s->scope = (Scope){end, NULL, outer.flags | SLOT_IN_BACKQUOTES, outer.level + 1, s->pending.n};
    scan_commands(s, false);
    s->pending.n = s->scope.first_pending;
    s->scope = outer;
    s->unclear_from = unclear_before;
    take(s, "`");
}

static void scan_substitution(Scanner *s) {
    const Scope outer = s->scope;
    s->scope = (Scope){outer.end, NULL, outer.flags, outer.level + 1, s->pending.n};
    scan_commands(s, true);
    if (TAKE(s->pending.n, s->scope.first_pending) > s->scope.first_pending)
        lose_track(s, s->p);
    s->scope = outer;
}

void scan_bracketed(Scanner *s, const char brackets[2], const ShellContext *context) {
    const ShellContext *outer = TAKE(s->scope.context, context);
    for (size_t open = 1; open > 0 && !at_end(s);) {
        open += (*s->p == brackets[0]) - (*s->p == brackets[1]);
        scan_piece(s, SHELL_UNQUOTED, 0);
    }
    s->scope.context = outer;
}

void scan_arithmetic(Scanner *s) {
    scan_bracketed(s, "()", &scan_in_arithmetic);
    /* Without a second ), the (( opened two subshells and was no arithmetic. */
    if (!take(s, ")"))
        lose_track(s, s->p);
}

/* Within double quotes, whether a ' in ${...} quotes depends on the operator and on the shell. */
static void scan_doubtful_quotes(Scanner *s) {
    const char *start = s->p;
    size_t first = s->next_slot;
    scan_verbatim(s, SHELL_PARAMETER_WORD, "'}\"$`\\");
    if (!take(s, "'"))
        lose_track(s, start);
    for (size_t i = first; i < s->next_slot; i++) {
        s->result->slots.items[i].context =
            s->scope.context ? *s->scope.context : SHELL_SINGLE_QUOTES;
        s->result->slots.items[i].obstacle = unclear;
    }
}

static void scan_parameter(Scanner *s, bool quoted) {
    s->p += at_one_of(s, "#!@*?$-");
    while (at_slot(s) || at_one_of(s, SHELL_NAME_CHARACTERS)) {
        if (at_slot(s))
            scan_slot(s, SHELL_PARAMETER_NAME, 0)->context = SHELL_PARAMETER_NAME;
        else
            s->p++;
    }
    if (take(s, "["))
        scan_bracketed(s, "[]", &scan_in_name);
    if (take(s, ":") && !at_one_of(s, "-=?+")) {
        scan_bracketed(s, "{}", &scan_in_arithmetic);
        return;
    }

    while (!at_end(s) && !take(s, "}")) {
        if (quoted && take(s, "'"))
            scan_doubtful_quotes(s);
        else
            scan_piece(s, quoted && *s->p == '$' ? SHELL_DOUBLE_QUOTES : SHELL_PARAMETER_WORD, 0);
    }
}

static void scan_dollar(Scanner *s, bool quoted) {
    if (at_slot(s))
        scan_slot(s, SHELL_AFTER_DOLLAR, 0);
    else if (take(s, "(("))
        scan_arithmetic(s);
    else if (take(s, "("))
        scan_substitution(s);
    else if (take(s, "{"))
        scan_parameter(s, quoted);
    else if (s->bash && take(s, "["))
        scan_bracketed(s, "[]", &scan_in_arithmetic);
    else if (!quoted && take(s, "'"))
        scan_dollar_quotes(s);
    else if (!take(s, "$") && at_one_of(s, SHELL_NAME_CHARACTERS)) {
        while (at_one_of(s, SHELL_NAME_CHARACTERS))
            s->p++;
        s->name_end = s->p;
    }
}

void scan_piece(Scanner *s, ShellContext context, unsigned flags) {
    bool quoted = context == SHELL_DOUBLE_QUOTES || context == SHELL_HERE_DOCUMENT;
    if (at_slot(s)) {
        scan_slot(s, context, flags);
        return;
    }
    if (s->depth == DEEPEST_NESTING) {
        lose_track(s, s->p++);
        return;
    }

    char c = *s->p++;
    s->depth++;
    if (c == '\\')
        scan_escaped(s, context);
    else if (c == '$')
        scan_dollar(s, quoted);
    else if (c == '`')
        scan_backquotes(s);
    else if (c == '\'' && !quoted) {
        scan_verbatim(s, SHELL_SINGLE_QUOTES, "'");
        take(s, "'");
    } else if (c == '"' && !quoted)
        while (!at_end(s) && !take(s, "\""))
            scan_piece(s, SHELL_DOUBLE_QUOTES, 0);
    s->depth--;
}
