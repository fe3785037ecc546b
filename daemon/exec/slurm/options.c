#include "daemon/exec/slurm/options.h"

#include <ctype.h>

#include "daemon/exec/slurm/command.h"

#define MIB ((uint64_t)1 << 20)
/* Input goes into the batch script at up to four times its size, and Slurm takes a script of at
 * most 4 MiB. */
#define MOST_STDIN (MIB / 2)
#define MINUTE (60 * USEC_PER_SEC)

/* Flags that would take the job away from us, or hide it. */
static const struct {
    const char *name;
    char letter;
    const char *instead; /* or NULL */
} reserved[] = {
    {"array", 'a', "--array"},
    {"chdir", 'D', "--cwd"},
    {"error", 'e', "--error"},
    {"export", 0, "--env"},
    {"export-file", 0, "--env"},
    {"input", 'i', "--stdin"},
    {"job-name", 'J', "--name"},
    {"output", 'o', "--output"},
    {"requeue", 0, "--retries"},
    {"cluster", 0, NULL},
    {"clusters", 'M', "the variable SLURM_CLUSTERS"},
    {"gid", 0, NULL},
    {"help", 'h', NULL},
    {"open-mode", 0, NULL},
    {"quiet", 'Q', NULL},
    {"test-only", 0, NULL},
    {"uid", 0, NULL},
    {"usage", 0, NULL},
    {"version", 'V', NULL},
    {"wait", 'W', NULL},
    {"wrap", 0, NULL},
};

/* Flags that would replace what one of the task's own options asks for. */
static const struct {
    const char *name;
    char letter;
    const char *key;
} overlapping[] = {
    {"account", 'A', "account"}, {"cpus-per-gpu", 0, "cpus"},  {"cpus-per-task", 'c', "cpus"},
    {"gpus", 'G', "gpus"},       {"gpus-per-node", 0, "gpus"}, {"gres", 0, "gpus"},
    {"mem", 0, "mem"},           {"mem-per-cpu", 0, "mem"},    {"mem-per-gpu", 0, "mem"},
    {"nodefile", 'F', "node"},   {"nodelist", 'w', "node"},    {"partition", 'p', "partition"},
    {"time", 't', "time"},
};

/* Whether the argument is this flag. sbatch takes any unambiguous beginning of a name, and a
 * letter may follow others that have no value, as in -Ha1-3. */
static bool spells(const char *argument, const char *name, char letter) {
    const char *rest = startswith(argument, "--");
    if (rest)
        return strncmp(rest, name, strcspn(rest, "=")) == 0;
    return letter && argument[1 + strspn(argument + 1, "HOsv")] == letter;
}

int sbatch_check_signal(const char *value, Error *error) {
    const char *colon = strchr(value, ':');
    if (!colon || strcspn(value, "Bb") > (size_t)(colon - value))
        return 0;
    return error_set(error, ERROR_NOT_SUPPORTED,
                     "sbatch's --signal=%s would reach only cgsched's batch script, not the task\n"
                     "leave out the B, and start the program with srun",
                     value);
}

static int check_reserved(const char *argument, Error *error) {
    for (size_t i = 0; i < ELEMENTSOF(reserved); i++)
        if (spells(argument, reserved[i].name, reserved[i].letter))
            return error_set(error, ERROR_NOT_SUPPORTED,
                             "sbatch's --%s cannot be passed through, as cgsched has to keep "
                             "track of the job%s%s",
                             reserved[i].name, reserved[i].instead ? "\nuse this instead: " : "",
                             reserved[i].instead ?: "");
    return 0;
}

static int check_argument(const Spec *spec, const char *argument, Error *error) {
    if (argument[0] != '-' || !isalpha((unsigned char)argument[strspn(argument, "-")]))
        return error_set(error, ERROR_INVALID,
                         "'%s' is not an option of sbatch\n"
                         "give an option and its value as one word: --sbatch=--qos=high",
                         argument);

    for (size_t i = 0; i < ELEMENTSOF(overlapping); i++)
        if (spells(argument, overlapping[i].name, overlapping[i].letter) &&
            dict_is_set(&spec->options, overlapping[i].key))
            return error_set(error, ERROR_INVALID,
                             "--sbatch=%s would override --%s: give only one of them", argument,
                             overlapping[i].key);
    if (spells(argument, "dependency", 'd') && strcasestr(argument, "singleton"))
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "sbatch's singleton would have no effect, as no two of cgsched's jobs "
                         "share a name\nuse --after-any, or --max-running 1 for a sweep");
    if (spells(argument, "signal", 0) && strchr(argument, '='))
        return sbatch_check_signal(strchr(argument, '=') + 1, error);
    return check_reserved(argument, error);
}

/* "remote" is what the core makes of "auto". */
int sbatch_check(const Spec *spec, Error *error) {
    const char *on = spec->on ?: "";
    if (!streq(on, "slurm") && !streq(on, "remote"))
        return error_set(error, ERROR_INVALID,
                         "tasks cannot run on '%s': the places are local, slurm and auto", on);
    const char *why = streq(on, "remote") ? "it does not fit this machine, and " : "";

    /* Slurm cannot run actors either, but the core refuses those itself. */
    if (spec->foreground)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "%sa task in the foreground does not carry over to Slurm\n"
                         "submit it, and follow it with: cgsched logs -f ID",
                         why);
    SPEC_OPTION_FOREACH (option)
        if (option->not_on_slurm && dict_is_set(&spec->options, option->key))
            return error_set(error, ERROR_NOT_SUPPORTED, "%s--%s does not carry over to Slurm\n%s",
                             why, option->flag ?: option->key, option->not_on_slurm);
    if (spec->gpus % MILLI != 0)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "%sa share of a GPU does not carry over to Slurm\n"
                         "ask for whole GPUs, or for --sbatch=--gres=shard:1 where there are such",
                         why);

    if (spec->stdin_data.size > MOST_STDIN)
        return error_set(error, ERROR_LIMIT,
                         "%sinput of more than %s does not carry over to Slurm\n"
                         "put it in a file that the nodes can read, and give --stdin FILE",
                         why, format_size(MOST_STDIN).text);

    if (spec->node && strpbrk(spec->node, ",[/"))
        return error_set(error, ERROR_INVALID, "'%s' is not the name of one node", spec->node);

    STRING_LIST_FOREACH (argument, spec->sbatch) {
        int r = check_argument(spec, argument, error);
        if (r < 0)
            return r;
    }
    return 0;
}

usec_t sbatch_time_limit(const Spec *spec) {
    return DIV_ROUND_UP(spec->time, MINUTE) * MINUTE;
}

/* Amounts round up. Zero is left out: to sbatch, --mem=0 is all of a node's memory. */
static void add_amount(Buffer *arguments, const char *flag, uint64_t amount, uint64_t unit) {
    if (amount > 0)
        string_list_printf(arguments, "%s%" PRIu64, flag, DIV_ROUND_UP(amount, unit));
}

void sbatch_add_options(const Spec *spec, Buffer *arguments) {
    add_amount(arguments, "--cpus-per-task=", spec->cpus_capped ? spec->cpus : 0, MILLI);
    add_amount(arguments, "--mem=", spec->mem, MIB);
    if (spec->gpu_model && !streq(spec->gpu_model, "any") && spec->gpus > 0)
        string_list_printf(arguments, "--gres=gpu:%s:%" PRIu64, spec->gpu_model,
                           spec->gpus / MILLI);
    else
        add_amount(arguments, "--gres=gpu:", spec->gpus, MILLI);
    add_amount(arguments, "--time=", spec->time, MINUTE);
    if (spec->partition)
        string_list_printf(arguments, "--partition=%s", spec->partition);
    if (spec->account)
        string_list_printf(arguments, "--account=%s", spec->account);
    if (spec->node)
        string_list_printf(arguments, "--nodelist=%s", spec->node);
    STRING_LIST_FOREACH (argument, spec->sbatch)
        string_list_add(arguments, argument);
}
