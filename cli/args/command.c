/* Finds and lists the commands, whose tables the linker has collected from their files. */
#include "cli/args/command.h"

#include "base/text.h"
#include "cli/args/flags.h"
#include "cli/output/message.h"

extern const Command *const __start_cgsched_commands[], *const __stop_cgsched_commands[];

#define MOST_COMMANDS 96

const char *const section_titles[SECTION_COUNT] = {
    [SECTION_START] = "Starting work",    [SECTION_WATCH] = "Watching",
    [SECTION_STEER] = "Steering",         [SECTION_RESULTS] = "Results and actors",
    [SECTION_TASK] = "Inside a task",     [SECTION_SCHEDULER] = "The scheduler",
    [SECTION_SLURM] = "Slurm's commands",
};

static int compare_commands(const void *a, const void *b) {
    const Command *x = *(const Command *const *)a, *y = *(const Command *const *)b;
    return CMP(x->section, y->section) ?: strcmp(x->name, y->name);
}

const Command *const *commands_sorted(void) {
    static const Command *sorted[MOST_COMMANDS + 1];
    if (sorted[0])
        return sorted;

    size_t size = (uintptr_t)__stop_cgsched_commands - (uintptr_t)__start_cgsched_commands;
    assert(size < sizeof(sorted));
    memcpy(sorted, __start_cgsched_commands, size);
    qsort(sorted, size / sizeof(void *), sizeof(void *), compare_commands);
    return sorted;
}

/* What follows `word` in a name of two words, or NULL. */
static const char *second_word(const Command *command, const char *word) {
    const char *rest = startswith(command->name, word);
    return rest && *rest == ' ' ? rest + 1 : NULL;
}

const Command *command_find(char *const *words, size_t *ret_n_words) {
    for (const Command *const *command = commands_sorted(); *command; command++) {
        const char *second = second_word(*command, words[0]);
        if (second ? words[1] && streq(second, words[1]) : streq((*command)->name, words[0])) {
            *ret_n_words = second ? 2 : 1;
            return *command;
        }
    }
    return NULL;
}

int command_unknown(char *const *words) {
    _cleanup_buffer_ Buffer family = {0};
    Suggestion suggestion = {.word = words[0]};
    const char *known_as = NULL;
    for (const Command *const *command = commands_sorted(); *command; command++) {
        const char *second = second_word(*command, words[0]);
        if (second)
            buffer_printf(&family, "%s%s", family.size > 0 ? ", " : "", second);
        if (text_index((*command)->other_names, words[0]) >= 0)
            known_as = (*command)->name;
        suggestion_consider(&suggestion, (*command)->name);
    }

    if (family.size > 0)
        return usage_error("'%s' must be followed by one of: %s", words[0], family.data);
    if (known_as || suggestion.best)
        return usage_error("unknown command '%s': did you mean '%s'?", words[0],
                           known_as ?: suggestion.best);
    return usage_error("unknown command '%s': 'cgsched --help' lists them", words[0]);
}

const FlagGroup *command_flag_group(const Command *command, size_t index) {
    size_t n = 0;
    if (command && command->slurm)
        return NULL;
    while (command && command->groups[n])
        n++;
    return index < n ? command->groups[index] : index == n ? &common_flags : NULL;
}

bool command_lists_flag(const Command *command, const Flag *flag) {
    return flag->help && (!command || text_index(command->refused_flags, flag->name) < 0);
}
