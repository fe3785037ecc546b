/* A command is one constant table, which drives its parsing, help, completions and manual page.
 * To add one, add a file that defines it with COMMAND(). */
#pragma once

#include <stdio.h>

#include "base/alloc.h"
#include "base/error.h"
#include "cli/output/library.h"

/* What a flag's value or a command's operands are, for completion. */
typedef enum Kind {
    KIND_NONE,
    KIND_TEXT, /* anything that cannot be completed */
    KIND_CHOICE,
    KIND_IDS,
    KIND_GROUP,
    KIND_QUEUE,
    KIND_ACTOR,
    KIND_USER,
    KIND_SIGNAL,
    KIND_FILE,
    KIND_FOLDER,
    KIND_PROGRAM, /* a command line */
} Kind;

typedef struct Invocation Invocation;

typedef struct Flag {
    const char *name; /* without the dashes; also its key in the request, unless `key` is set */
    char letter;
    const char *value; /* as help shows it: "SIZE"; NULL if it takes none */
    Kind kind;
    const char *help; /* NULL for another tool's spelling, which is accepted but not listed */
    const char *key;
    const char *const *choices; /* end in NULL; several may be joined by commas */
    bool local;                 /* for the command to read with flag_value(), not for the request */
    /* Translates the value and sets it in the options. NULL if it is set as it was typed. */
    int (*read)(cgsched_options *options, const char *value, Error *error);
} Flag;

/* A flag without a value, and one with. Further members can be given by name: `.local = true`. */
#define SWITCH(name_, letter_, help_, ...)                                                         \
    { .name = (name_), .letter = (letter_), .help = (help_), __VA_ARGS__ }
#define VALUED(name_, letter_, value_, kind_, help_, ...)                                          \
    SWITCH(name_, letter_, help_, .value = (value_), .kind = (kind_), __VA_ARGS__)

typedef struct FlagGroup {
    const char *title;
    const Flag *flags; /* end in {0} */
    bool changes;      /* the flags go into the request's "changes" */
    bool selects; /* the flags are filters, so a second value must not silently replace the first */
} FlagGroup;

typedef struct Example {
    const char *line, *comment;
} Example;

typedef enum Section {
    SECTION_START,
    SECTION_WATCH,
    SECTION_STEER,
    SECTION_RESULTS,
    SECTION_TASK,
    SECTION_SCHEDULER,
    SECTION_SLURM,
    SECTION_COUNT,
} Section;

extern const char *const section_titles[SECTION_COUNT];

#define MANY SIZE_MAX

typedef struct Command {
    const char *name; /* one word, or two: "actor start" */
    Section section;
    const char *summary;
    const char *description; /* one or more paragraphs, each on one line; may be NULL */

    const char *usage; /* of the operands: "[IDS]" */
    /* KIND_IDS operands go into the request's "ids". With KIND_PROGRAM, flags end at the last
     * required operand, which is the program. */
    Kind operands;
    size_t min_operands, max_operands;
    bool needs_selection;

    const FlagGroup *groups[14]; /* besides the common flags; end in NULL */
    /* The names of those flags that help lists first, and not in their groups; end in NULL. */
    const char *common[16];
    /* Flags of those groups that the scheduler always refuses for this command; end in NULL. They
     * are not listed, but are still parsed, so that the user is told why they are refused. */
    const char *refused_flags[8];
    Example examples[6];        /* end in {0} */
    const char *other_names[6]; /* what other tools call it, for "did you mean"; end in NULL */

    int (*run)(Invocation *invocation); /* returns the exit code */
    /* In place of `groups` and `run`, for one of Slurm's commands, which has Slurm's syntax. It
     * also runs when cgsched is called by its name. */
    const struct SlurmCommand *slurm;
} Command;

/* Defines a command's table. The linker collects a pointer to each in one section, which
 * commands_sorted() reads. */
#define COMMAND(identifier)                                                                        \
    static const Command identifier##_table;                                                       \
    static const Command *const identifier##_entry                                                 \
        __attribute__((used, retain, section("cgsched_commands"))) = &identifier##_table;          \
    static const Command identifier##_table

typedef struct GivenFlag {
    const Flag *flag;
    const char *value; /* "" if it takes none */
    bool by_letter;
} GivenFlag;

struct Invocation {
    const Command *command;
    cgsched_client *client; /* connects on first use */
    /* The flags that are not local, and the ids among the operands. */
    cgsched_options *request;
    cgsched_options *changes;
    VECTOR(GivenFlag) flags;
    char **operands; /* end in NULL */
    size_t n_operands;
    bool json;
};

/* command.c */
/* All commands by section and name; the array ends in NULL. */
const Command *const *commands_sorted(void);
/* The command that one or two words name, and how many words that took; or NULL. */
const Command *command_find(char *const *words, size_t *ret_n_words);
/* Prints an error, with a suggestion, for words that name no command. Returns EXIT_USAGE. */
int command_unknown(char *const *words);
/* The command's flag groups by index, then the common group, then NULL. `command` may be NULL. */
const FlagGroup *command_flag_group(const Command *command, size_t index);
/* Whether help, completions and the manual offer the flag for the command, which may be NULL. */
bool command_lists_flag(const Command *command, const Flag *flag);

/* parse.c */
/* Reads flags and operands, and reorders `words` to do so. */
int invocation_parse(Invocation *invocation, char **words, Error *error);
void invocation_clear(Invocation *invocation);
/* The last value given for a flag, by its long name; NULL if it was not given. */
const char *flag_value(const Invocation *invocation, const char *name);
bool invocation_has_selection(const Invocation *invocation);
/* Opens a client of the scheduler that --private or --shared chose. */
cgsched_client *invocation_new_client(const Invocation *invocation);

static inline bool flag_given(const Invocation *invocation, const char *name) {
    return flag_value(invocation, name) != NULL;
}
