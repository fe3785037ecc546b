/* Prints the parts of cgsched(1) that come from the commands' tables, as scdoc source. It is linked
 * with the commands in place of cli/main.c. A group of flags that several commands take is listed
 * once, and named by each. */
#include <ctype.h>

#include "cli/args/flags.h"
#include "cli/slurm/arguments.h"

static void print_text(const char *text) {
    for (const char *p = text; *p; p++) {
        bool begins_line = p == text || p[-1] == '\n';
        if (strchr("\\*_", *p) || (begins_line && strchr("#-.;[]|:`", *p)))
            putchar('\\');
        fputs(*p == '\n' ? "\n\n" : (char[]){*p, '\0'}, stdout);
    }
}

/* `command` is NULL in the list of shared options. */
static void print_flags(const Command *command, const FlagGroup *group) {
    for (const Flag *flag = group->flags; flag->name; flag++) {
        if (!command_lists_flag(command, flag))
            continue;
        if (flag->letter)
            printf("*-%c*, ", flag->letter);
        printf("*--%s*", flag->name);
        if (flag->value) {
            fputs(" _", stdout);
            print_text(flag->value);
            putchar('_');
        }
        fputs("\n\t", stdout);
        print_text(flag->help);
        fputs("\n\n", stdout);
    }
}

static void print_slurm_options(const SlurmCommand *command) {
    _cleanup_vector_ SlurmOptionList options = {0};
    slurm_list_options(command, &options);
    for (size_t i = 0; i < options.n; i++) {
        if (!options.items[i]->help)
            continue;
        _cleanup_free_ char *usage = slurm_option_usage(&options, options.items[i]);
        printf("*%s*\n\t", usage + strspn(usage, " "));
        print_text(options.items[i]->help);
        fputs("\n\n", stdout);
    }
}

static bool takes(const Command *command, const FlagGroup *group) {
    for (const FlagGroup *const *own = command->groups; *own; own++)
        if (*own == group)
            return true;
    return false;
}

/* The first command that takes the group, if a later one does too. */
static const Command *first_sharer(const FlagGroup *group) {
    const Command *first = NULL;
    for (const Command *const *command = commands_sorted(); *command; command++) {
        if (first && takes(*command, group))
            return first;
        if (takes(*command, group))
            first = *command;
    }
    return NULL;
}

/* Whether the group is listed under SHARED OPTIONS. A group without a title continues the one
 * before it, and is listed there only if every command that takes that one takes both. */
static bool is_listed_apart(const Command *command, size_t index) {
    const FlagGroup *group = command->groups[index];
    if (group->title)
        return first_sharer(group) && !streq(group->title, "Options");
    if (index == 0 || !is_listed_apart(command, index - 1))
        return false;

    const FlagGroup *before = command->groups[index - 1];
    for (const Command *const *other = commands_sorted(); *other; other++)
        if (takes(*other, before) && !takes(*other, group))
            return false;
    return true;
}

/* Whether the command points to SHARED OPTIONS for the group. If it refuses a flag that is listed
 * under the same title there, it lists the others itself. */
static bool refers_to_shared(const Command *command, size_t index) {
    if (!is_listed_apart(command, index))
        return false;
    while (!command->groups[index]->title)
        index--;
    do {
        for (const Flag *flag = command->groups[index]->flags; flag->name; flag++)
            if (flag->help && !command_lists_flag(command, flag))
                return false;
    } while (command->groups[++index] && !command->groups[index]->title);
    return true;
}

static void print_examples(const Example *examples) {
    if (!examples->line)
        return;
    puts("```");
    for (const Example *example = examples; example->line; example++) {
        if (example->comment)
            printf("# %s\n", example->comment);
        for (const char *p = example->line; *p; p++)
            printf("%s%c", *p == '\\' ? "\\" : "", *p);
        putchar('\n');
    }
    puts("```\n");
}

static void print_command(const Command *command) {
    printf("## cgsched %s%s%s\n\n", command->name, command->usage ? " " : "", command->usage ?: "");
    print_text(command->summary);
    fputs(". ", stdout);
    print_text(command->description ?: "");
    fputs("\n\n", stdout);
    print_examples(command->examples);
    if (command->slurm)
        print_slurm_options(command->slurm);

    bool shares = false;
    for (size_t i = 0; command->groups[i]; i++)
        if (!refers_to_shared(command, i))
            print_flags(command, command->groups[i]);
    for (size_t i = 0; command->groups[i]; i++) {
        const char *title = command->groups[i]->title;
        if (title && refers_to_shared(command, i))
            printf("%s_%.*s_", TAKE(shares, true) ? ", " : "See SHARED OPTIONS: ",
                   (int)(strstr(title, " (") ? strstr(title, " (") - title : (int)strlen(title)),
                   title);
    }
    if (shares)
        puts(".\n");
}

static void print_shared_groups(const Command *command) {
    for (size_t i = 0; command->groups[i]; i++) {
        const FlagGroup *group = command->groups[i];
        if (!group->title || !is_listed_apart(command, i) || first_sharer(group) != command)
            continue;
        printf("## %s\n\n", group->title);
        print_flags(NULL, group);
        for (size_t j = i + 1;
             command->groups[j] && !command->groups[j]->title && is_listed_apart(command, j); j++)
            print_flags(NULL, command->groups[j]);
    }
}

int main(void) {
    const Command *const *all = commands_sorted();
    for (const Command *const *command = all; *command; command++) {
        if (command == all || command[-1]->section != (*command)->section) {
            fputs("# ", stdout);
            for (const char *p = section_titles[(*command)->section]; *p; p++)
                putchar(toupper(*p));
            fputs("\n\n", stdout);
        }
        print_command(*command);
    }

    puts("# SHARED OPTIONS\n\n## Every command\n\nSlurm's commands, which have only their own "
         "options, are an exception.\n");
    print_flags(NULL, &common_flags);
    for (const Command *const *command = all; *command; command++)
        print_shared_groups(*command);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
