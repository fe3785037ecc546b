/* The shell scanner's top level: lists of commands, and the role of each word in its command. */
#include "protocol/shell-scan-private.h"

/* Where the scanner is in a list of commands. */
typedef struct Commands {
    bool has_program; /* the command's first word has passed */
    bool redirects;   /* the next word is a file */
    bool in_condition, in_pattern;
    bool evaluates_all, evaluates_next;   /* words are read again as a script */
    bool calculates_all, calculates_next; /* words are arithmetic */
    unsigned parentheses, cases;
    unsigned words_to_pattern; /* after "case": its subject, and "in" */
    Word previous;
    size_t previous_slot; /* the first slot of the previous word */
} Commands;

static bool word_is(Word word, const char *choices) {
    for (size_t size; *choices; choices += size + (choices[size] == ' ')) {
        size = strcspn(choices, " ");
        if (size == word.size && memcmp(choices, word.start, size) == 0)
            return true;
    }
    return false;
}

bool shell_takes_script(const char *program, size_t program_size, const char *option,
                        size_t option_size) {
    if (program_size == 0 || option_size < 2 || *option != '-' || option[1] == '-' ||
        option[option_size - 1] != 'c')
        return false;
    const char *slash = memrchr(program, '/', program_size), *name = slash ? slash + 1 : program;
    return word_is((Word){name, (size_t)(program + program_size - name)}, "sh bash dash ksh zsh");
}

static Word scan_word(Scanner *s, const Commands *commands) {
    const Scope outer = s->scope;
    const char *start = s->p;
    unsigned flags = commands->in_condition ? SLOT_IN_CONDITION : 0;
    if (!commands->redirects && (!commands->has_program || commands->in_pattern))
        flags |= SLOT_STARTS_COMMAND;
    if (!commands->redirects && (commands->evaluates_all || commands->evaluates_next))
        s->scope.flags |= SLOT_READ_AGAIN;
    if (!commands->redirects && (commands->calculates_all || commands->calculates_next))
        s->scope.context = &scan_in_arithmetic;

    while (!at_end(s) && !at_one_of(s, WORD_ENDS)) {
        bool is_subscript =
            (flags & SLOT_STARTS_COMMAND) && !commands->in_pattern && *s->p == '[' && s->p > start;
        if (at_slot(s)) {
            char next = s->p[1 + strspn(s->p + 1, "0123456789")];
            scan_slot(s, SHELL_UNQUOTED,
                      flags | (next == '<' || next == '>' ? SLOT_BEFORE_REDIRECT : 0));
        } else if (is_subscript && take(s, "["))
            scan_bracketed(s, "[]", &scan_in_name);
        else {
            if (!at_one_of(s, SHELL_NAME_CHARACTERS))
                flags =
                    (flags & ~SLOT_STARTS_COMMAND) | (at_one_of(s, "{[") ? SLOT_IN_BRACKETS : 0);
            scan_piece(s, SHELL_UNQUOTED, 0);
        }
    }
    s->scope = outer;
    return (Word){start, (size_t)(s->p - start)};
}

static bool is_assignment(Word word) {
    size_t n = 0;
    while (n < word.size && strchr(SHELL_NAME_CHARACTERS, word.start[n]))
        n++;
    return n > 0 && n < word.size && strchr("=+[", word.start[n]);
}

static void note_first_word(Commands *commands, Word word) {
    if (word_is(word, "case")) {
        commands->cases++;
        commands->words_to_pattern = 2;
    }
    commands->cases -= commands->cases > 0 && word_is(word, "esac");
    commands->in_condition = word_is(word, "[[");
    commands->evaluates_all = word_is(word, "eval trap ssh");
    commands->calculates_all = word_is(word, "let");
    commands->has_program = !is_assignment(word) &&
                            !word_is(word, "! } if then elif else fi while until done esac time");
}

/* Bash evaluates both sides of -eq, -lt and the like as arithmetic. */
static void note_condition_word(Scanner *s, Commands *commands, Word word) {
    commands->in_condition = !word_is(word, "]]");
    commands->calculates_next = word_is(word, "-eq -ne -lt -le -gt -ge");
    for (size_t i = commands->previous_slot; commands->calculates_next && i < s->next_slot; i++) {
        ShellSlot *slot = &s->result->slots.items[i];
        if (slot->level == s->scope.level && slot->context < SHELL_ARITHMETIC)
            slot->context = SHELL_ARITHMETIC;
    }
}

static void take_word(Scanner *s, Commands *commands) {
    size_t first_slot = s->next_slot;
    Word word = scan_word(s, commands);
    bool is_descriptor = at_one_of(s, "<>") && strspn(word.start, "0123456789") == word.size;
    if (TAKE(commands->redirects, false) || is_descriptor)
        return;

    if (commands->words_to_pattern > 0)
        commands->in_pattern = --commands->words_to_pattern == 0;
    else if (commands->in_pattern && !word_is(word, "esac"))
        return;
    else if (commands->in_condition)
        note_condition_word(s, commands, word);
    else if (word_is(word, "{ do"))
        commands->has_program = false;
    else if (TAKE(commands->in_pattern, false) || !commands->has_program)
        note_first_word(commands, word);

    commands->evaluates_next = shell_takes_script(commands->previous.start, commands->previous.size,
                                                  word.start, word.size);
    commands->previous = word;
    commands->previous_slot = first_slot;
}

static void take_separator(Scanner *s, Commands *commands) {
    if (take(s, ";;") || take(s, ";&"))
        commands->in_pattern = commands->cases > 0;
    else if (take(s, "(")) {
        commands->parentheses += !commands->in_pattern;
    } else if (take(s, ")")) {
        if (!TAKE(commands->in_pattern, false) && commands->parentheses > 0)
            commands->parentheses--;
    } else if (take(s, "\n")) {
        for (size_t i = s->scope.first_pending; i < s->pending.n; i++)
            scan_here_document(s, s->pending.items[i]);
        s->pending.n = s->scope.first_pending;
    } else
        s->p++;
    commands->has_program = commands->redirects = false;
    commands->evaluates_all = commands->evaluates_next = commands->calculates_all = false;
}

void scan_commands(Scanner *s, bool until_parenthesis) {
    Commands commands = {0};
    while (!at_end(s)) {
        if (until_parenthesis && commands.parentheses == 0 && !commands.in_pattern && take(s, ")"))
            return;
        if (take(s, " ") || take(s, "\t") || take(s, "\\\n"))
            continue;

        if (take(s, "#"))
            scan_verbatim(s, SHELL_COMMENT, "\n");
        else if (!commands.in_condition && !commands.in_pattern && take(s, "(("))
            scan_arithmetic(s);
        else if (!startswith(s->p, "<<<") && take(s, "<<"))
            scan_delimiter(s);
        else if (take(s, "<<<") || take(s, ">&") || take(s, "<&") || take(s, ">|") ||
                 take(s, "<") || take(s, ">"))
            commands.redirects = true;
        else if (at_one_of(s, WORD_ENDS))
            take_separator(s, &commands);
        else
            take_word(s, &commands);
    }
}

void shell_scan(const Buffer *script, bool bash, ShellSlots *ret) {
    const char *text = buffer_string(script);
    *ret = (ShellSlots){0};
    for (size_t at = strlen(text); at < script->size; at += 1 + strlen(text + at + 1))
        VECTOR_PUSH(&ret->slots, (ShellSlot){.offset = at});
    if (ret->slots.n == 0)
        return;

    Scanner scanner = {.text = text,
                       .p = text,
                       .bash = bash,
                       .scope = {.end = text + script->size},
                       .result = ret};
    scan_commands(&scanner, false);
    assert(scanner.next_slot == ret->slots.n);
    free(scanner.pending.items);
}

void shell_slots_clear(ShellSlots *slots) {
    for (size_t i = 0; i < slots->delimiters.n; i++)
        free(slots->delimiters.items[i]);
    VECTOR_CLEAR(&slots->delimiters);
    VECTOR_CLEAR(&slots->slots);
}
