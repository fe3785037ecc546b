#include "cli/args/help.h"

#include "base/text.h"
#include "cli/output/terminal.h"

#define WIDEST_HELP 100
#define FLAG_COLUMN 28
#define COMMAND_COLUMN 16

/* Prints text from column `at`, going on at column `indent` on further lines. */
static void print_wrapped(FILE *out, const char *text, size_t at, size_t indent) {
    size_t width = MAX(MIN(terminal_width(fileno(out)), WIDEST_HELP), indent + 20);
    for (bool fresh = true; *text;) {
        size_t length = strcspn(text, " \n");
        if (!fresh && at + 1 + length > width) {
            fprintf(out, "\n%*s", (int)indent, "");
            at = indent;
            fresh = true;
        }
        at += (size_t)fprintf(out, "%s%.*s", fresh ? "" : " ", (int)length, text);
        fresh = text[length] == '\n';
        if (fresh) {
            fputs("\n\n", out);
            at = 0;
        }
        text += length + (text[length] != '\0');
    }
    fputc('\n', out);
}

void help_print_entry(FILE *out, const char *term, const char *text, int column) {
    bool fits = (int)strlen(term) + 4 <= column;
    fprintf(out, "  %-*s", column - 2, term);
    if (!fits)
        fprintf(out, "\n%*s", column, "");
    print_wrapped(out, text, (size_t)column, (size_t)column);
}

static void print_title(FILE *out, const char *title) {
    fprintf(out, "\n%s%s:%s\n", colour_on(fileno(out), COLOUR_BOLD), title,
            colour_off(fileno(out)));
}

static void print_flag(FILE *out, const Flag *flag) {
    char letter[] = {'-', flag->letter, ',', '\0'};
    _cleanup_free_ char *term = xasprintf("%3s --%s%s%s", flag->letter ? letter : "", flag->name,
                                          flag->value ? " " : "", flag->value ?: "");
    help_print_entry(out, term, flag->help, FLAG_COLUMN);
}

static void print_common(FILE *out, const Command *command) {
    if (*command->common)
        print_title(out, "Common options");
    for (const char *const *name = command->common; *name; name++)
        for (const FlagGroup *const *group = command->groups; *group; group++)
            for (const Flag *flag = (*group)->flags; flag->name; flag++)
                if (streq(flag->name, *name))
                    print_flag(out, flag);
}

static void print_group(FILE *out, const Command *command, const FlagGroup *group) {
    const char *title = group->title;
    for (const Flag *flag = group->flags; flag->name; flag++) {
        if (!command_lists_flag(command, flag) || text_index(command->common, flag->name) >= 0)
            continue;
        if (title)
            print_title(out, TAKE_PTR(title));
        print_flag(out, flag);
    }
}

void help_print_examples(FILE *out, const Example *examples) {
    if (examples->line)
        print_title(out, "Examples");
    for (const Example *example = examples; example->line; example++) {
        if (example->comment)
            fprintf(out, "  %s# %s%s\n", colour_on(fileno(out), COLOUR_DIM), example->comment,
                    colour_off(fileno(out)));
        fprintf(out, "  %s\n", example->line);
    }
}

void help_command(const Command *command, FILE *out) {
    fprintf(out, "Usage: cgsched %s [OPTIONS]%s%s\n\n", command->name, command->usage ? " " : "",
            command->usage ?: "");
    _cleanup_free_ char *text = xasprintf(
        "%s.%s%s", command->summary, command->description ? " " : "", command->description ?: "");
    print_wrapped(out, text, 0, 0);
    help_print_examples(out, command->examples);
    print_common(out, command);
    const FlagGroup *group;
    for (size_t i = 0; (group = command_flag_group(command, i)); i++)
        print_group(out, command, group);
}

void help_overview(FILE *out) {
    static const Example examples[] = {
        {"cgsched submit -c 4 --mem 8G -- make -j4", "queue a command; its id is printed"},
        {"cgsched submit --each files.txt -- gzip {}", "a task for each line of a file"},
        {"cgsched", "see what runs, what waits and why"},
        {"cgsched wait last && cgsched logs last", NULL},
        {0},
    };
    fputs("Usage: cgsched [COMMAND] [OPTIONS]\n\n"
          "Queues commands and runs each in a cgroup of its own.\n",
          out);

    const Command *const *all = commands_sorted();
    for (const Command *const *command = all; *command; command++) {
        if (command == all || command[-1]->section != (*command)->section)
            print_title(out, section_titles[(*command)->section]);
        help_print_entry(out, (*command)->name, (*command)->summary, COMMAND_COLUMN);
    }
    help_print_examples(out, examples);
    fputs("\n'cgsched COMMAND --help' lists a command's options.\n", out);
}
