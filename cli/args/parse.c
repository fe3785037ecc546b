/* Reads a command line by a command's table.
 *
 * Unlike getopt_long(), it takes no abbreviations, so a new flag cannot break a script. */
#include "base/text.h"
#include "cli/args/flags.h"
#include "cli/args/period.h"
#include "protocol/options.h"

typedef struct Parser {
    Invocation *invocation;
    char **next;
    Error *error;
    Period period;
} Parser;

typedef struct Match {
    const FlagGroup *group;
    const Flag *flag;
    bool by_letter;
} Match;

static Match find_flag(const Command *command, const char *name, char letter,
                       Suggestion *suggestion) {
    const FlagGroup *group;
    for (size_t i = 0; (group = command_flag_group(command, i)); i++)
        for (const Flag *flag = group->flags; flag->name; flag++) {
            if (name ? streq(flag->name, name) : flag->letter == letter)
                return (Match){group, flag, !name};
            if (suggestion)
                suggestion_consider(suggestion, flag->name);
        }
    return (Match){0};
}

static int check_choice(const Flag *flag, const char *word, Error *error) {
    if (text_index(flag->choices, word) >= 0)
        return 0;

    _cleanup_buffer_ Buffer all = {0};
    Suggestion suggestion = {.word = word};
    for (const char *const *choice = flag->choices; *choice; choice++) {
        suggestion_consider(&suggestion, *choice);
        buffer_printf(&all, "%s%s", all.size > 0 ? ", " : "", *choice);
    }
    if (suggestion.best)
        return error_set(error, ERROR_INVALID, "'%s' is not known: did you mean '%s'?", word,
                         suggestion.best);
    return error_set(error, ERROR_INVALID, "'%s' is not one of %s", word, buffer_string(&all));
}

static int check_choices(const Flag *flag, const char *value, Error *error) {
    _cleanup_free_ char *copy = xstrdup(value);
    int r = 0;
    for (char *rest = copy; r >= 0 && rest;)
        r = check_choice(flag, strsep(&rest, ","), error);
    return r;
}

/* Joins the values of a repeated filter with commas, as for --state done --state failed. Only a
 * flag with fixed choices can be repeated. */
static int store_repeated_filter(Invocation *invocation, const Flag *flag, Error *error) {
    _cleanup_buffer_ Buffer all = {0};
    if (!flag->choices)
        return error_set(
            error, ERROR_INVALID,
            "it is given twice, but a filter takes one value: run the command for each");
    for (size_t i = 0; i < invocation->flags.n; i++)
        if (invocation->flags.items[i].flag == flag)
            buffer_printf(&all, "%s%s", all.size > 0 ? "," : "", invocation->flags.items[i].value);
    return set_checked(invocation->request, flag->name, all.data, error);
}

static int store_flag(Parser *parser, Match match, const char *value) {
    Invocation *invocation = parser->invocation;
    Error *error = parser->error;
    const Flag *flag = match.flag;
    cgsched_options *options = match.group->changes ? invocation->changes : invocation->request;
    const char *key = flag->key ?: flag->name;
    const char *earlier = flag_value(invocation, flag->name);
    VECTOR_PUSH(&invocation->flags, (GivenFlag){flag, value, match.by_letter});

    int r = flag->choices ? check_choices(flag, value, error) : 0;
    if (r < 0 || flag->local)
        return r;
    if (match.group->selects && earlier && !streq(earlier, value))
        return store_repeated_filter(invocation, flag, error);
    if (is_period_key(key))
        return period_read(&parser->period, key, value, options, error);
    if (flag->read)
        return flag->read(options, value, error);
    if (!flag->value)
        return cgsched_options_set_flag(options, key, true);
    return set_checked(options, key, value, error);
}

/* `attached` is a value in the same word as the flag, or NULL. */
static int take_flag(Parser *parser, Match match, const char *attached) {
    const Flag *flag = match.flag;
    if (!flag->value && attached)
        return error_set(parser->error, ERROR_INVALID, "--%s takes no value", flag->name);
    if (flag->value && !attached && (!*parser->next || streq(*parser->next, "--")))
        return error_set(parser->error, ERROR_INVALID, "--%s needs a value: --%s %s", flag->name,
                         flag->name, flag->value);

    const char *value = !flag->value ? "" : attached ?: *parser->next++;
    int r = store_flag(parser, match, value);
    if (r < 0)
        error_prefix(parser->error, "--%s: ", flag->name);
    return r;
}

static int unknown_flag(const Parser *parser, const char *dashes, const char *name,
                        const char *meant) {
    if (meant)
        return error_set(parser->error, ERROR_INVALID, "unknown option '%s%s': did you mean --%s?",
                         dashes, name, meant);
    return error_set(parser->error, ERROR_INVALID,
                     "unknown option '%s%s': 'cgsched %s --help' lists them", dashes, name,
                     parser->invocation->command->name);
}

static int take_long(Parser *parser, const char *word) {
    _cleanup_free_ char *name = xstrdup(word);
    const char *equals = strchr(word, '=');
    *strchrnul(name, '=') = '\0';

    const Command *command = parser->invocation->command;
    Match match = find_flag(command, name, 0, NULL);
    if (match.flag)
        return take_flag(parser, match, equals ? equals + 1 : NULL);
    Suggestion suggestion = {.word = name};
    find_flag(command, name, 0, &suggestion);
    return unknown_flag(parser, "--", name, suggestion.best);
}

static int take_letters(Parser *parser, const char *word) {
    const Command *command = parser->invocation->command;
    /* "-name x" is a typo for --name, and not -n with the value "ame". */
    if (strlen(word) > 2 && find_flag(command, word, 0, NULL).flag)
        return unknown_flag(parser, "-", word, word);

    for (const char *p = word; *p; p++) {
        Match match = find_flag(command, NULL, *p, NULL);
        if (!match.flag)
            return unknown_flag(parser, "-", p, NULL);
        int r = take_flag(parser, match, match.flag->value && p[1] ? p + 1 : NULL);
        if (r < 0 || match.flag->value)
            return r;
    }
    return 0;
}

static int check_operands(Invocation *invocation, Error *error) {
    const Command *command = invocation->command;
    if (invocation->n_operands > command->max_operands)
        return error_set(error, ERROR_INVALID, "'%s' is one word too many: write cgsched %s%s%s",
                         invocation->operands[command->max_operands], command->name,
                         command->usage ? " " : "", command->usage ?: "");
    /* --commands and --wrap replace the program, so request_add_program() checks for that
     * operand. */
    if (invocation->n_operands + (command->operands == KIND_PROGRAM) < command->min_operands)
        return error_set(error, ERROR_INVALID, "something is missing: write cgsched %s %s",
                         command->name, command->usage);

    for (size_t i = 0; command->operands == KIND_IDS && i < invocation->n_operands; i++) {
        int r = set_checked(invocation->request, "ids", invocation->operands[i], error);
        if (r < 0)
            return r;
    }
    if (command->needs_selection && !invocation_has_selection(invocation))
        return error_set(error, ERROR_INVALID,
                         "%s which tasks? Give ids, 'last', --all or a filter such as --group",
                         command->name);
    return 0;
}

int invocation_parse(Invocation *invocation, char **words, Error *error) {
    const Command *command = invocation->command;
    Parser parser = {.invocation = invocation, .next = words, .error = error};
    invocation->request = xoptions(NULL);
    invocation->changes = xoptions(NULL);
    invocation->operands = words;

    for (bool in_flags = true; *parser.next;) {
        char *word = *parser.next++;
        int r = 0;
        if (!in_flags || word[0] != '-' || word[1] == '\0') {
            words[invocation->n_operands++] = word;
            in_flags &=
                command->operands != KIND_PROGRAM || invocation->n_operands < command->min_operands;
        } else if (streq(word, "--"))
            in_flags = false;
        else
            r = word[1] == '-' ? take_long(&parser, word + 2) : take_letters(&parser, word + 1);
        if (r < 0)
            return r;
    }
    words[invocation->n_operands] = NULL;

    invocation->json = flag_given(invocation, "json");
    return flag_given(invocation, "help") ? 0 : check_operands(invocation, error);
}

void invocation_clear(Invocation *invocation) {
    cgsched_close(invocation->client);
    cgsched_options_free(invocation->request);
    cgsched_options_free(invocation->changes);
    free(invocation->flags.items);
}

const char *flag_value(const Invocation *invocation, const char *name) {
    for (size_t i = invocation->flags.n; i-- > 0;)
        if (streq(invocation->flags.items[i].flag->name, name))
            return invocation->flags.items[i].value;
    return NULL;
}

bool invocation_has_selection(const Invocation *invocation) {
    for (const Option *option = NULL; (option = option_next(option, OPTIONS_SELECT));)
        if (cgsched_options_has(invocation->request, option->key))
            return true;
    return false;
}

cgsched_client *invocation_new_client(const Invocation *invocation) {
    cgsched_client *client = NULL;
    must(cgsched_open(NULL,
                      flag_given(invocation, "private")  ? CGSCHED_PRIVATE
                      : flag_given(invocation, "shared") ? CGSCHED_SHARED
                                                         : 0,
                      &client));
    return client;
}
