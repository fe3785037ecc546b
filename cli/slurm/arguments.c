#include "cli/slurm/arguments.h"

#include <getopt.h>

#include "base/units.h"
#include "cli/args/help.h"
#include "cli/output/message.h"
#include "cli/slurm/machine.h"

/* getopt_long() returns this plus an option's position for a long name, and 1 for an operand. */
#define FIRST_LONG 256
#define OPERAND 1
#define HELP_COLUMN 32

static const SlurmOption common_options[] = {
    SLURM_OPTION("help", 0, NULL, "show this help"),
    SLURM_ALIAS("usage", 0, NULL, "help"),
    SLURM_OPTION("version", 'V', NULL, "show the release of Slurm that this follows"),
    {0},
};

static const SlurmOption *find_option(const SlurmOptionList *options, const char *name,
                                      int letter) {
    for (size_t i = 0; i < options->n; i++)
        if (name ? streq(options->items[i]->name, name) : options->items[i]->letter == letter)
            return options->items[i];
    return NULL;
}

void slurm_list_options(const SlurmCommand *command, SlurmOptionList *options) {
    for (const SlurmOption *const *table = command->options;; table++) {
        for (const SlurmOption *option = *table ?: common_options; option->name; option++)
            if (!find_option(options, option->name, 0))
                VECTOR_PUSH(options, option);
        if (!*table)
            return;
    }
}

static int argument_kind(const SlurmOption *option) {
    return !option->value          ? no_argument
           : *option->value == '[' ? optional_argument
                                   : required_argument;
}

static void add_given(SlurmCall *call, const SlurmOptionList *options, const SlurmOption *option,
                      const char *value, SlurmSource source) {
    if (option->same_as)
        option = find_option(options, option->same_as, 0);
    assert(option);
    VECTOR_PUSH(&call->given, (SlurmGiven){option, xstrdup(value ?: ""), source, value != NULL});
}

/* `found` is what getopt_long() returned, for `word`. */
static int explain_bad_option(const SlurmCall *call, const SlurmOptionList *options, int found,
                              const char *word, Error *error) {
    const char *command = call->command->name;
    if (found == ':')
        return error_set(error, ERROR_INVALID, "option '%s' needs a value", word);
    if (optopt >= FIRST_LONG)
        return error_set(error, ERROR_INVALID, "option '--%s' takes no value",
                         options->items[optopt - FIRST_LONG]->name);
    if (optopt != 0)
        return error_set(error, ERROR_INVALID, "unrecognized option '-%c'\nsee '%s --help'", optopt,
                         command);
    return error_set(error, ERROR_INVALID, "unrecognized or ambiguous option '%s'\nsee '%s --help'",
                     word, command);
}

int slurm_parse(SlurmCall *call, char **words, SlurmSource source, Error *error) {
    _cleanup_vector_ SlurmOptionList options = {0};
    slurm_list_options(call->command, &options);
    assert(options.items);
    _cleanup_free_ struct option *names = xcalloc(options.n + 1, sizeof(*names));
    _cleanup_buffer_ Buffer letters = {0};
    buffer_puts(&letters, call->command->takes_program ? "+:" : "-:");
    for (size_t i = 0; i < options.n; i++) {
        const SlurmOption *option = options.items[i];
        int kind = argument_kind(option);
        names[i] = (struct option){option->name, kind, NULL, FIRST_LONG + (int)i};
        if (option->letter)
            buffer_printf(&letters, "%c%.*s", option->letter, kind, "::");
    }

    _cleanup_vector_ VECTOR(char *) argv = {0};
    VECTOR_PUSH(&argv, (char *)call->command->name);
    for (char **word = words; *word; word++)
        VECTOR_PUSH(&argv, *word);
    int argc = (int)argv.n, found;
    VECTOR_PUSH(&argv, NULL);

    optind = 0;
    while ((found = getopt_long(argc, argv.items, buffer_string(&letters), names, NULL)) != -1) {
        if (found == '?' || found == ':')
            return explain_bad_option(call, &options, found, argv.items[optind - 1], error);
        if (found == OPERAND)
            *words++ = optarg;
        else
            add_given(call, &options,
                      found >= FIRST_LONG ? options.items[found - FIRST_LONG]
                                          : find_option(&options, NULL, found),
                      optarg, source);
    }
    memcpy(words, argv.items + optind, (size_t)(argc - optind + 1) * sizeof(*words));
    return 0;
}

static void read_variables(SlurmCall *call, const SlurmOptionList *options) {
    for (size_t i = 0; call->command->variable_prefix && i < options->n; i++) {
        const SlurmOption *option = options->items[i];
        if (!option->variable)
            continue;
        char name[64];
        snprintf(name, sizeof(name), "%s%s", call->command->variable_prefix, option->variable);
        const char *value = getenv(name);
        /* As in Slurm, a switch is on if its variable is empty, "yes" or a number other than 0. */
        if (value && (option->value || !*value || strcasecmp(value, "yes") == 0 ||
                      strtol(value, NULL, 10) != 0))
            add_given(call, options, option, option->value ? value : NULL, SOURCE_VARIABLE);
    }
}

void slurm_call_clear(SlurmCall *call) {
    for (size_t i = 0; i < call->given.n; i++)
        free(call->given.items[i].value);
    VECTOR_CLEAR(&call->given);
    cgsched_close(TAKE_PTR(call->client));
}

const SlurmGiven *slurm_find(const SlurmCall *call, const char *name) {
    const SlurmGiven *found = NULL;
    for (size_t i = 0; i < call->given.n; i++) {
        const SlurmGiven *given = &call->given.items[i];
        if (streq(given->option->name, name) && (!found || given->source >= found->source))
            found = given;
    }
    return found;
}

int slurm_find_one_of(const SlurmCall *call, const char *const *names, const SlurmGiven **ret,
                      Error *error) {
    const SlurmGiven *best = NULL, *rival = NULL;
    for (; *names; names++) {
        const SlurmGiven *given = slurm_find(call, *names);
        if (given && (!best || given->source >= best->source)) {
            rival = best && best->source == given->source ? best : NULL;
            best = given;
        }
    }
    if (rival)
        return error_set(error, ERROR_INVALID, "--%s and --%s are mutually exclusive",
                         rival->option->name, best->option->name);
    *ret = best;
    return 0;
}

const char *slurm_value(const SlurmCall *call, const char *name) {
    const SlurmGiven *given = slurm_find(call, name);
    return given ? given->value : NULL;
}

char *slurm_values(const SlurmCall *call, const char *name) {
    const SlurmGiven *last = slurm_find(call, name);
    if (!last)
        return NULL;
    _cleanup_buffer_ Buffer all = {0};
    for (const SlurmGiven *given = call->given.items; given <= last; given++)
        if (given->option == last->option && given->source == last->source)
            buffer_printf(&all, "%s%s", all.size > 0 ? "," : "", given->value);
    return xstrdup(buffer_string(&all));
}

int slurm_count(const SlurmCall *call, const char *name, uint64_t *value, Error *error) {
    const char *text = slurm_value(call, name);
    int64_t number;
    if (!text)
        return 0;
    if (parse_integer(text, &number, NULL) < 0 || number < 1 || number > INT32_MAX)
        return error_set(error, ERROR_FAILED, "--%s: '%s' is not a whole number of at least 1",
                         name, text);
    *value = (uint64_t)number;
    return 0;
}

int slurm_check(const SlurmCall *call, int r, Error *error) {
    if (r < 0)
        error_format(error, ERROR_FAILED, 0, "%s",
                     *cgsched_error_name(call->client) ? cgsched_error_message(call->client)
                                                       : strerror(-r));
    return r;
}

char *slurm_option_usage(const SlurmOptionList *options, const SlurmOption *option) {
    int kind = argument_kind(option);
    bool has_letter = option->letter && find_option(options, NULL, option->letter) == option;
    return xasprintf("%3s --%s%s%s", has_letter ? (char[]){'-', option->letter, ',', 0} : "",
                     option->name,
                     kind == optional_argument   ? "[="
                     : kind == required_argument ? "="
                                                 : "",
                     option->value ? option->value + (kind == optional_argument) : "");
}

static void print_help(const SlurmCommand *command, const SlurmOptionList *options) {
    const Command *entry = command_find((char *[]){(char *)command->name, NULL}, &(size_t){0});
    printf("Usage: cgsched %s [OPTIONS]%s%s\n\n%s.\n\nOptions:\n", command->name,
           command->usage ? " " : "", command->usage ?: "", entry->summary);
    _cleanup_buffer_ Buffer ignored = {0}, refused = {0};
    for (size_t i = 0; i < options->n; i++) {
        const SlurmOption *option = options->items[i];
        Buffer *list = option->has_no_effect ? &ignored : option->refusal ? &refused : NULL;
        if (list)
            buffer_printf(list, "%s--%s", list->size > 0 ? " " : "", option->name);
        if (list || !option->help)
            continue;
        _cleanup_free_ char *term = slurm_option_usage(options, option);
        help_print_entry(stdout, term, option->help, HELP_COLUMN);
    }
    if (ignored.size + refused.size > 0)
        putchar('\n');
    if (ignored.size > 0)
        help_print_entry(stdout, "without effect:", ignored.data, HELP_COLUMN);
    if (refused.size > 0)
        help_print_entry(stdout, "refused:", refused.data, HELP_COLUMN);
    help_print_examples(stdout, entry->examples);
}

int slurm_print_version(void) {
    printf("slurm " SLURM_RELEASE " (cgsched %s)\n", cgsched_version());
    return EXIT_SUCCESS;
}

int slurm_check_refusals(const SlurmCall *call, Error *error) {
    for (size_t i = 0; i < call->given.n; i++) {
        const SlurmOption *option = call->given.items[i].option;
        if (option->refusal)
            return error_set(error, ERROR_NOT_SUPPORTED, "--%s cannot be honoured: %s",
                             option->name, option->refusal);
    }
    return 0;
}

/* Clients mix stderr into what they parse, so only a person gets notices. */
static void print_notice(const char *text, void *userdata) {
    const SlurmCall *call = userdata;
    if (isatty(STDERR_FILENO) || slurm_given(call, "verbose") || slurm_given(call, "test-only"))
        message("%s", text);
}

static int run(SlurmCall *call, Error *error) {
    _cleanup_vector_ SlurmOptionList options = {0};
    slurm_list_options(call->command, &options);
    read_variables(call, &options);
    int r = slurm_parse(call, call->operands, SOURCE_FLAG, error);
    if (r < 0)
        return r;

    if (slurm_given(call, "help")) {
        print_help(call->command, &options);
        return EXIT_SUCCESS;
    }
    if (slurm_given(call, "version"))
        return slurm_print_version();
    if (!call->command->usage && call->operands[0])
        return error_set(error, ERROR_INVALID, "unrecognized option '%s'", call->operands[0]);
    must(cgsched_open(NULL, 0, &call->client));
    cgsched_set_notice_handler(call->client, print_notice, call);
    return slurm_check_refusals(call, error) ?: call->command->run(call, error);
}

int slurm_main(const SlurmCommand *command, char **words) {
    static char prefix[32];
    snprintf(prefix, sizeof(prefix), "%s: ", command->name);
    message_prefix = prefix;

    _cleanup_(slurm_call_clear) SlurmCall call = {.command = command, .operands = words};
    Error error = {0};
    int code = run(&call, &error);
    if (code >= 0)
        return code;
    message("error: %s", error.message);
    return error.kind == ERROR_INVALID && command->usage_code ? command->usage_code : EXIT_FAILURE;
}
