/* The options of Slurm's commands. They are read with getopt_long(), as Slurm reads them, so a long
 * name may be shortened. Values stay text until a command asks for them. */
#pragma once

#include "base/buffer.h"
#include "cli/args/command.h"

typedef struct SlurmOption {
    const char *name;
    char letter;
    const char *value;    /* as help shows it: "SIZE", or "[SIZE]" if optional; NULL for none */
    const char *help;     /* NULL if help does not list it */
    const char *variable; /* that sets it too, without the command's prefix: "TIMELIMIT" */
    const char *same_as;  /* the option of which it is another name */
    bool has_no_effect;   /* it means nothing on one machine, and is accepted */
    const char *refusal;  /* why it cannot be honoured */
} SlurmOption;

/* Further members can be given by name: `.variable = "ACCOUNT"`. */
#define SLURM_OPTION(name_, letter_, value_, help_, ...)                                           \
    { .name = (name_), .letter = (letter_), .value = (value_), .help = (help_), __VA_ARGS__ }
#define SLURM_ALIAS(name_, letter_, value_, other)                                                 \
    SLURM_OPTION(name_, letter_, value_, NULL, .same_as = (other))
#define SLURM_IGNORED(name_, letter_, value_, ...)                                                 \
    SLURM_OPTION(name_, letter_, value_, NULL, .has_no_effect = true, __VA_ARGS__)
#define SLURM_REFUSED(name_, letter_, value_, why)                                                 \
    SLURM_OPTION(name_, letter_, value_, NULL, .refusal = (why))

/* Where an option was given. A later source overrides an earlier one. */
typedef enum SlurmSource {
    SOURCE_SCRIPT,
    SOURCE_VARIABLE,
    SOURCE_FLAG,
} SlurmSource;

typedef struct SlurmGiven {
    const SlurmOption *option;
    char *value; /* "" if it has none */
    SlurmSource source;
    bool has_value; /* even an empty one, as in --jobs= */
} SlurmGiven;

typedef struct SlurmCall SlurmCall;

typedef struct SlurmCommand {
    const char *name;
    const char *usage; /* of the operands; NULL if it takes none */
    /* Tables that each end in {0}; the array ends in NULL. Of two options with the same name or
     * letter, the first counts. All commands also take --help, --usage and --version. */
    const SlurmOption *options[4];
    const char *variable_prefix; /* "SBATCH_"; or NULL */
    bool takes_program;          /* options end at the first operand */
    int usage_code;              /* the exit code for an ERROR_INVALID, if that is not 1 */
    /* Returns the exit code. If it is negative, `error` is printed and the code is 1. */
    int (*run)(SlurmCall *call, Error *error);
} SlurmCommand;

typedef VECTOR(const SlurmOption *) SlurmOptionList;

/* Appends all the options that the command takes. */
void slurm_list_options(const SlurmCommand *command, SlurmOptionList *options);
/* One of those as help shows it, "-t, --time=TIME". The caller frees it. */
char *slurm_option_usage(const SlurmOptionList *options, const SlurmOption *option);

/* One run of a command. */
struct SlurmCall {
    const SlurmCommand *command;
    cgsched_client *client; /* connects on first use */
    VECTOR(SlurmGiven) given;
    char **operands; /* end in NULL */
};

/* Reads the options in `words` and the command's variables, and runs it. Returns the exit code. */
int slurm_main(const SlurmCommand *command, char **words);
int slurm_print_version(void);

/* Adds the options among `words`, which end in NULL. The operands move to the front of `words`, and
 * a NULL follows them. */
int slurm_parse(SlurmCall *call, char **words, SlurmSource source, Error *error);
/* Fails if an option was given that has a `refusal`. slurm_main() does this for flags. */
int slurm_check_refusals(const SlurmCall *call, Error *error);
void slurm_call_clear(SlurmCall *call);

/* The occurrence that counts of an option, by its long name; NULL if it was not given. */
const SlurmGiven *slurm_find(const SlurmCall *call, const char *name);
/* Of options that exclude one another, the one from the latest source, or NULL. Two from that
 * source are an error. `names` ends in NULL. */
int slurm_find_one_of(const SlurmCall *call, const char *const *names, const SlurmGiven **ret,
                      Error *error);
const char *slurm_value(const SlurmCall *call, const char *name);
/* Reads a whole number of at least 1. Leaves `value` alone if the option was not given. */
int slurm_count(const SlurmCall *call, const char *name, uint64_t *value, Error *error);

/* The values of all its occurrences, joined by commas; NULL if there is none. The caller frees it.
 */
char *slurm_values(const SlurmCall *call, const char *name);

static inline bool slurm_given(const SlurmCall *call, const char *name) {
    return slurm_find(call, name) != NULL;
}

/* Whether it was given on the command line, and not by a variable. */
static inline bool slurm_has_flag(const SlurmCall *call, const char *name) {
    const SlurmGiven *given = slurm_find(call, name);
    return given && given->source == SOURCE_FLAG;
}

/* Returns `r`, the result of a call to the library. If that failed, `error` gets its message, as an
 * ERROR_FAILED. */
int slurm_check(const SlurmCall *call, int r, Error *error);
