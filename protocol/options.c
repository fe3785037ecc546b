#include "protocol/options.h"

#include <ctype.h>
#include <signal.h>

#include "base/text.h"
#include "base/units.h"
#include "protocol/limits.h"
#include "protocol/warning-signal.h"

#define CENTURY ((int64_t)(USEC_PER_SEC * 86400 * 36500))
#define MOST_CPUS (INT64_C(1000000) * MILLI)
#define LABEL (OPTIONS_SELECT | OPTIONS_MUTABLE)

static const Option options[] = {
    {"ids", OPTION_IDS, OPTIONS_SELECT, 0, 0},
    {"all", OPTION_FLAG, OPTIONS_SELECT, 0, 0},
    {"state", OPTION_STRING, OPTIONS_SELECT, 0, LIMIT_LABEL_BYTES},
    {"reason", OPTION_STRING, OPTIONS_SELECT, 0, LIMIT_LABEL_BYTES},
    {"since", OPTION_TIMESTAMP, OPTIONS_SELECT, 0, 3 * CENTURY},
    {"until", OPTION_TIMESTAMP, OPTIONS_SELECT, 0, 3 * CENTURY},
    {"owner", OPTION_INTEGER, OPTIONS_SELECT, 0, UINT32_MAX - 1},
    {"all-users", OPTION_FLAG, OPTIONS_SELECT, 0, 0},
    {"name", OPTION_STRING, LABEL, 0, LIMIT_LABEL_BYTES},
    {"group", OPTION_STRING, LABEL, 0, LIMIT_LABEL_BYTES},

    {"queue", OPTION_STRING, LABEL, 1, LIMIT_LABEL_BYTES},
    {"cpus", OPTION_SHARE, OPTIONS_MUTABLE, 0, MOST_CPUS},
    {"mem", OPTION_SIZE, OPTIONS_MUTABLE, 0, 0},
    {"mem-auto", OPTION_FLAG, OPTIONS_MUTABLE, 0, 0},
    {"grow", OPTION_FLAG, OPTIONS_MUTABLE, 0, 0},
    {"pids", OPTION_INTEGER, OPTIONS_MUTABLE, 1, 4194304},
    {"io-max", OPTION_SIZE, OPTIONS_MUTABLE, 0, 0},
    {"io-weight", OPTION_INTEGER, OPTIONS_MUTABLE, 1, 10000},
    {"gpus", OPTION_SHARE, OPTIONS_MUTABLE, 0, MOST_CPUS},
    {"gpu-mem", OPTION_SIZE, OPTIONS_MUTABLE, 0, INT64_MAX / MILLI},
    {"gpu-mem-auto", OPTION_FLAG, OPTIONS_MUTABLE, 0, 0},
    {"gpu-model", OPTION_STRING, OPTIONS_MUTABLE, 1, 64},
    {"pin", OPTION_FLAG, OPTIONS_MUTABLE, 0, 0},
    {"resource", OPTION_LIST, OPTIONS_MUTABLE, 0, LIMIT_LABEL_BYTES},
    {"tag", OPTION_LIST, OPTIONS_MUTABLE, 0, LIMIT_TAG_BYTES},
    {"time", OPTION_DURATION, OPTIONS_MUTABLE, 0, CENTURY},
    {"grace", OPTION_DURATION, OPTIONS_MUTABLE | OPTIONS_CANCEL, 0, CENTURY},
    {"linger", OPTION_DURATION, OPTIONS_MUTABLE, 0, CENTURY},
    {"priority", OPTION_INTEGER, OPTIONS_MUTABLE, -1000000000, 1000000000},
    {"retries", OPTION_INTEGER, OPTIONS_MUTABLE, 0, LIMIT_RETRIES},
    {"retry-delay", OPTION_DURATION, OPTIONS_MUTABLE, 0, CENTURY},
    {"begin", OPTION_TIMESTAMP, OPTIONS_MUTABLE, 0, 3 * CENTURY},
    {"begin-shift", OPTION_DURATION, OPTIONS_MUTABLE, 0, 86400 * USEC_PER_SEC},
    {"every", OPTION_DURATION, OPTIONS_MUTABLE, USEC_PER_SEC, CENTURY},
    {"max-running", OPTION_INTEGER, OPTIONS_MUTABLE, 1, INT32_MAX},
    {"preemptible", OPTION_FLAG, OPTIONS_MUTABLE, 0, 0},
    {"preempt", OPTION_FLAG, OPTIONS_MUTABLE, 0, 0},
    {"signal", OPTION_SIGNAL, OPTIONS_MUTABLE, 1, _NSIG - 1},
    {"signal-to", OPTION_STRING, OPTIONS_MUTABLE, 1, LIMIT_LABEL_BYTES},

    {"argv", OPTION_LIST, OPTIONS_FIXED, 0, LIMIT_COMMAND_BYTES},
    {"shell", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"bash", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"script", OPTION_DATA, OPTIONS_FIXED, 1, LIMIT_SCRIPT_BYTES},
    {"cwd", OPTION_STRING, OPTIONS_FIXED, 0, 65536},
    {"folder", OPTION_STRING, OPTIONS_FIXED, 0, 65536},
    {"env", OPTION_LIST, OPTIONS_MUTABLE, 0, LIMIT_COMMAND_BYTES},
    {"env-pattern", OPTION_LIST, OPTIONS_FIXED, 0, LIMIT_LABEL_BYTES},
    {"umask", OPTION_INTEGER, OPTIONS_FIXED, 0, 0777},
    {"output", OPTION_STRING, OPTIONS_FIXED, 0, 65536},
    {"error", OPTION_STRING, OPTIONS_FIXED, 0, 65536},
    {"literal", OPTION_FLAG, OPTIONS_FIXED | OPTIONS_SWEEP, 0, 0},
    {"append", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"shared-output", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"timeout-note", OPTION_STRING, OPTIONS_FIXED, 1, LIMIT_LABEL_BYTES},
    {"user-name", OPTION_STRING, OPTIONS_FIXED, 1, LIMIT_LABEL_BYTES},
    {"stdin-file", OPTION_STRING, OPTIONS_FIXED, 1, 65536},
    {"stdin-data", OPTION_DATA, OPTIONS_FIXED, 0, LIMIT_STDIN_BYTES},
    {"unbuffered", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"tmp", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"hold", OPTION_FLAG, OPTIONS_FIXED | OPTIONS_CANCEL, 0, 0},
    {"fail-fast", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"max-failures", OPTION_INTEGER, OPTIONS_FIXED, 1, INT32_MAX},
    {"pure", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"reads", OPTION_LIST, OPTIONS_FIXED, 0, 1 << 20},
    {"writes", OPTION_LIST, OPTIONS_FIXED, 0, 1 << 20},
    {"key", OPTION_STRING, OPTIONS_FIXED, 1, LIMIT_LABEL_BYTES},
    {"temporary", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"detach", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"notify", OPTION_STRING, OPTIONS_FIXED, 1, 65536},
    {"foreground", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"terminal", OPTION_FLAG, OPTIONS_FIXED, 0, 0},
    {"on", OPTION_STRING, OPTIONS_FIXED, 1, LIMIT_LABEL_BYTES},
    {"partition", OPTION_STRING, OPTIONS_FIXED | OPTIONS_SLURM, 1, LIMIT_LABEL_BYTES},
    {"account", OPTION_STRING, OPTIONS_FIXED | OPTIONS_SLURM, 1, LIMIT_LABEL_BYTES},
    {"node", OPTION_STRING, OPTIONS_FIXED | OPTIONS_SLURM, 1, LIMIT_LABEL_BYTES},
    {"sbatch", OPTION_LIST, OPTIONS_FIXED | OPTIONS_SLURM, 0, 65536},
    {"actor", OPTION_STRING, OPTIONS_FIXED, 1, LIMIT_LABEL_BYTES},
    {"worker", OPTION_INTEGER, OPTIONS_FIXED, 0, LIMIT_REPLICAS},
    {"payload", OPTION_DATA, OPTIONS_FIXED, 0, LIMIT_CALL_BYTES},

    {"after", OPTION_IDS, OPTIONS_EDGES, 0, 0},
    {"after-any", OPTION_IDS, OPTIONS_EDGES, 0, 0},
    {"after-fail", OPTION_IDS, OPTIONS_EDGES, 0, 0},
    {"after-tree", OPTION_IDS, OPTIONS_EDGES, 0, 0},
    {"after-each", OPTION_IDS, OPTIONS_EDGES, 0, 0},
    {"input", OPTION_IDS, OPTIONS_EDGES, 0, 0},
    {"input-each", OPTION_IDS, OPTIONS_EDGES, 0, 0},
    {"when", OPTION_LIST, OPTIONS_EDGES, 0, 1 << 20},
    {"when-any", OPTION_LIST, OPTIONS_EDGES, 0, 1 << 20},

    {"array", OPTION_STRING, OPTIONS_SWEEP, 0, LIMIT_COMMAND_BYTES},
    {"columns", OPTION_LIST, OPTIONS_SWEEP, 0, 65536},
    {"rows", OPTION_LIST, OPTIONS_SWEEP, 0, LIMIT_ROWS_BYTES},
    {"batch", OPTION_INTEGER, OPTIONS_SWEEP, 1, LIMIT_BATCH},
    {"commands", OPTION_FLAG, OPTIONS_SWEEP, 0, 0},
    {"replace", OPTION_STRING, OPTIONS_SWEEP, 1, LIMIT_LABEL_BYTES},

    {"environ", OPTION_LIST, OPTIONS_SUBMIT, 0, LIMIT_COMMAND_BYTES},
    {"rows-fd", OPTION_FD, OPTIONS_SUBMIT, 0, 0},
    {"token", OPTION_STRING, OPTIONS_SUBMIT, 1, 128},
    {"driver", OPTION_INTEGER, OPTIONS_SUBMIT, 1, 0},
    {"dry-run", OPTION_FLAG, OPTIONS_SUBMIT, 0, 0},

    {"replicas", OPTION_INTEGER, OPTIONS_ACTOR, 1, LIMIT_REPLICAS},
    {"min-replicas", OPTION_INTEGER, OPTIONS_ACTOR, 0, LIMIT_REPLICAS},
    {"idle", OPTION_DURATION, OPTIONS_ACTOR, 0, CENTURY},
    {"restarts", OPTION_INTEGER, OPTIONS_ACTOR, 0, LIMIT_RETRIES},
    {"pool", OPTION_FLAG, OPTIONS_ACTOR, 0, 0},
    {"protocol", OPTION_STRING, OPTIONS_ACTOR, 1, LIMIT_LABEL_BYTES},

    {"force", OPTION_FLAG, OPTIONS_CANCEL, 0, 0},
    {"soft", OPTION_FLAG, OPTIONS_CANCEL, 0, 0},
    {"requeue", OPTION_FLAG, OPTIONS_CANCEL, 0, 0},

    {"stdin", OPTION_FD, OPTIONS_STDIO, 0, 0},
    {"stdout", OPTION_FD, OPTIONS_STDIO, 0, 0},
    {"stderr", OPTION_FD, OPTIONS_STDIO, 0, 0},
    {"tty", OPTION_FD, OPTIONS_STDIO, 0, 0},
    {"fds", OPTION_DICT, OPTIONS_STDIO, 0, 0},

    {"pool-worker", OPTION_FLAG, OPTIONS_INTERNAL, 0, 0},
    {"put", OPTION_FLAG, OPTIONS_INTERNAL, 0, 0},
    {"move", OPTION_FLAG, OPTIONS_INTERNAL, 0, 0},
    {"no-sync", OPTION_FLAG, OPTIONS_INTERNAL, 0, 0},
    {"inheritance", OPTION_DATA, OPTIONS_INTERNAL, 0, 0},
    {"notification", OPTION_FLAG, OPTIONS_INTERNAL, 0, 0},
    {"patterns", OPTION_FLAG, OPTIONS_INTERNAL, 0, 0},
    {"audit", OPTION_ARRAY, OPTIONS_INTERNAL, 0, 0},
    {"locked", OPTION_LIST, OPTIONS_INTERNAL, 0, 0},
    {"mem-floor", OPTION_SIZE, OPTIONS_INTERNAL, 0, 0},
    {"gpu-mem-floor", OPTION_SIZE, OPTIONS_INTERNAL, 0, 0},

    {"any", OPTION_FLAG, 0, 0, 0},
    {"attempt", OPTION_INTEGER, 0, 1, INT32_MAX},
    {"by", OPTION_STRING, 0, 1, LIMIT_LABEL_BYTES},
    {"changes", OPTION_DICT, 0, 0, 0},
    {"errors", OPTION_FLAG, 0, 0, 0},
    {"downstream", OPTION_FLAG, 0, 0, 0},
    {"fd", OPTION_FD, 0, 0, 0},
    {"fields", OPTION_LIST, 0, 0, 65536},
    {"fold", OPTION_FLAG, 0, 0, 0},
    {"from", OPTION_INTEGER, 0, 0, TASK_ID_MAX},
    {"for", OPTION_INTEGER, 0, 0, UINT32_MAX - 1},
    {"gpu", OPTION_STRING, 0, 1, LIMIT_LABEL_BYTES},
    {"gpu-mask", OPTION_INTEGER, 0, INT64_MIN, INT64_MAX},
    {"id", OPTION_INTEGER, 0, 1, TASK_ID_MAX},
    {"inherit-fds", OPTION_FLAG, 0, 0, 0},
    {"label", OPTION_STRING, 0, 1, LIMIT_LABEL_BYTES},
    {"limit", OPTION_INTEGER, 0, 1, 0},
    {"main", OPTION_FLAG, 0, 0, 0},
    {"message", OPTION_STRING, 0, 1, LIMIT_LABEL_BYTES},
    {"no-wait", OPTION_FLAG, 0, 0, 0},
    {"op", OPTION_STRING, 0, 1, LIMIT_LABEL_BYTES},
    {"packed", OPTION_FLAG, 0, 0, 0},
    {"passive", OPTION_FLAG, 0, 0, 0},
    {"release", OPTION_FLAG, 0, 0, 0},
    {"reverse", OPTION_FLAG, 0, 0, 0},
    {"sparse", OPTION_FLAG, 0, 0, 0},
    {"started", OPTION_FLAG, 0, 0, 0},
    {"step", OPTION_FLAG, 0, 0, 0},
    {"steps", OPTION_ARRAY, 0, 0, 0},
    {"stream", OPTION_STRING, 0, 1, LIMIT_LABEL_BYTES},
    {"timeout", OPTION_DURATION, 0, 0, CENTURY},
    {"wait", OPTION_FLAG, 0, 0, 0},
};

const Option *option_find(const char *key) {
    for (size_t i = 0; i < ELEMENTSOF(options); i++)
        if (options[i].key[0] == key[0] && streq(options[i].key, key))
            return &options[i];
    return NULL;
}

const Option *option_next(const Option *previous, unsigned groups) {
    const Option *end = options + ELEMENTSOF(options);
    for (const Option *option = previous ? previous + 1 : options; option < end; option++)
        if ((option->groups & groups) != 0)
            return option;
    return NULL;
}

static bool is_text(const DictEntry *value) {
    return (value->type == DICT_TEXT || value->type == DICT_BYTES) &&
           strlen(value->value) == value->size;
}

static int wrong_type(const char *wanted, Error *error) {
    return error_set(error, ERROR_INVALID, "the value must be %s", wanted);
}

static int parse_timestamp(const char *text, uint64_t *ret, Error *error) {
    if (parse_milli(text, ret, NULL) < 0 || *ret > INT64_MAX / USEC_PER_MSEC)
        return error_set(error, ERROR_INVALID, "'%s' is not a time in Unix seconds", text);
    *ret *= USEC_PER_MSEC;
    return 0;
}

static int number_from_text(OptionType type, const char *text, int64_t *ret, Error *error) {
    switch (type) {
    case OPTION_SHARE:
        return parse_milli(text, (uint64_t *)ret, error);
    case OPTION_SIZE:
        return parse_size(text, (uint64_t *)ret, error);
    case OPTION_DURATION:
        return parse_duration(text, (uint64_t *)ret, error);
    case OPTION_TIMESTAMP:
        return parse_timestamp(text, (uint64_t *)ret, error);
    default:
        return parse_integer(text, ret, error);
    }
}

static int64_t unit_of(OptionType type) {
    if (type == OPTION_DURATION || type == OPTION_TIMESTAMP)
        return USEC_PER_SEC;
    return type == OPTION_SHARE ? MILLI : 1;
}

static int read_number(OptionType type, const DictEntry *value, int64_t *ret, Error *error) {
    int64_t unit = unit_of(type);
    if (is_text(value))
        return number_from_text(type, value->value, ret, error);
    if (value->type == DICT_INT) {
        if (__builtin_mul_overflow(dict_entry_int(value, 0), unit, ret))
            return error_set(error, ERROR_INVALID, "the value is too large");
        return 0;
    }
    if (value->type != DICT_DOUBLE || unit == 1)
        return wrong_type(unit == 1 ? "a whole number or a string" : "a number or a string", error);

    double scaled = dict_entry_double(value, 0) * (double)unit;
    if (!(scaled >= 0 && scaled < 0x1p62))
        return error_set(error, ERROR_INVALID, "the value is negative or too large");
    /* The 1e-6 offsets rounding error, which could turn 0.29 into 289 thousandths. */
    *ret = MAX((int64_t)(scaled + 1e-6), scaled > 0);
    return 0;
}

/* Units of time ignore case, but to systemd's timers and to many people "1M" is a month. A series
 * that ran each minute instead would look like a success. */
static bool may_mean_months(const Option *option, const DictEntry *value) {
    const char *unit =
        is_text(value) && streq(option->key, "every") ? strchr(value->value, 'M') : NULL;
    return unit && !isalpha((unsigned char)unit[1]);
}

static int normalize_number(const Option *option, const DictEntry *value, Dict *out, Error *error) {
    if (may_mean_months(option, value))
        return error_set(error, ERROR_INVALID,
                         "M could mean minutes or months: write m for minutes, or a period in "
                         "days, such as 30d");
    int64_t number = 0, unit = unit_of(option->type);
    int r = read_number(option->type, value, &number, error);
    if (r < 0)
        return r;
    if (number < option->min && option->type == OPTION_DURATION && option->min > 0)
        return error_set(error, ERROR_INVALID, "that is too short: the least is %s",
                         format_duration((uint64_t)option->min).text);
    if (number < option->min)
        return error_set(error, ERROR_INVALID, "%" PRId64 " is too small: the least is %" PRId64,
                         number / unit, option->min / unit);
    if (option->max > 0 && number > option->max)
        return error_set(error, ERROR_LIMIT, "%" PRId64 " is too large: the limit is %" PRId64,
                         number / unit, option->max / unit);
    dict_add_int(out, option->key, number);
    return 0;
}

/* "auto" and "auto:MAX" become the flag "mem-auto", and "mem" for the maximum. The same goes
 * for "gpu-mem". */
static int normalize_memory(const Option *option, const DictEntry *value, Dict *out, Error *error) {
    bool is_auto = false;
    uint64_t size = 0;
    if (!is_text(value))
        return normalize_number(option, value, out, error);
    int r = parse_size_or_auto(value->value, &size, &is_auto, error);
    if (r >= 0 && is_auto)
        dict_add_bool(out, streq(option->key, "mem") ? "mem-auto" : "gpu-mem-auto", true);
    if (r >= 0 && option->max > 0 && size > (uint64_t)option->max)
        return error_set(error, ERROR_LIMIT, "%s is too large: the limit is %s",
                         format_size(size).text, format_size((uint64_t)option->max).text);
    if (r >= 0 && (size > 0 || !is_auto))
        dict_add_uint(out, option->key, size);
    return r;
}

static int normalize_signal(const Option *option, const DictEntry *value, Dict *out, Error *error) {
    if (!is_text(value))
        return normalize_number(option, value, out, error);
    uint64_t warning = 0;
    int r = parse_warning_signal(value->value, &warning, error);
    if (r >= 0)
        dict_add_uint(out, option->key, warning);
    return r;
}

static int normalize_flag(const Option *option, const DictEntry *value, Dict *out, Error *error) {
    bool flag = dict_entry_int(value, 0) != 0;
    if (is_text(value)) {
        int r = parse_boolean(value->value, &flag, error);
        if (r < 0)
            return r;
    } else if (value->type != DICT_BOOL && value->type != DICT_INT)
        return wrong_type("a boolean", error);
    dict_add_bool(out, option->key, flag);
    return 0;
}

static int normalize_bytes(const Option *option, const DictEntry *value, Dict *out, Error *error) {
    DictEntry entry = {DICT_BYTES, option->key, value->value, value->size};
    if (option->type == OPTION_LIST) {
        if (value->type != DICT_LIST && !is_text(value))
            return wrong_type("an array of strings", error);
        entry.type = DICT_LIST;
        entry.size += value->type != DICT_LIST; /* one string, with its NUL, is a list */
    } else if (!is_text(value) && (option->type != OPTION_DATA || value->type != DICT_BYTES))
        return wrong_type("a string without NUL", error);

    if ((int64_t)entry.size < option->min)
        return error_set(error, ERROR_INVALID, "the value is empty");
    if ((int64_t)entry.size > option->max)
        return error_set(error, ERROR_LIMIT, "%zu bytes are too many: the limit is %s", entry.size,
                         format_size((uint64_t)option->max).text);
    dict_add(out, &entry);
    return 0;
}

static int normalize_ids(const Option *option, const DictEntry *value, const Ids *last, Dict *out,
                         Error *error) {
    _cleanup_ids_ Ids ids = {0};
    int64_t id = dict_entry_int(value, 0);
    if (is_text(value)) {
        int r = ids_parse(&ids, value->value, last, error);
        if (r < 0)
            return r;
    } else if (value->type == DICT_IDS)
        dict_entry_ids(value, &ids);
    else if (value->type == DICT_INT && id > 0 && id <= (int64_t)TASK_ID_MAX)
        ids_add(&ids, (TaskId)id);
    else
        return wrong_type("an id, a string of ids or an array of ranges", error);

    int r = ids_check_room(&ids, error);
    if (r >= 0)
        dict_add_ids(out, option->key, &ids);
    return r;
}

static int keep_if(DictType type, const char *wanted, const DictEntry *value, Dict *out,
                   Error *error) {
    if (value->type != type)
        return wrong_type(wanted, error);
    dict_add(out, value);
    return 0;
}

int option_normalize(const Option *option, const DictEntry *value, const Ids *last, Dict *out,
                     Error *error) {
    switch (option->type) {
    case OPTION_FLAG:
        return normalize_flag(option, value, out, error);
    case OPTION_STRING:
        if (streq(option->key, "signal-to") &&
            (!is_text(value) || text_index(signal_target_names, value->value) < 0))
            return wrong_type("main, steps or all", error);
        return normalize_bytes(option, value, out, error);
    case OPTION_DATA:
    case OPTION_LIST:
        return normalize_bytes(option, value, out, error);
    case OPTION_SIGNAL:
        return normalize_signal(option, value, out, error);
    case OPTION_IDS:
        return normalize_ids(option, value, last, out, error);
    case OPTION_FD:
        return keep_if(DICT_FD, "a descriptor", value, out, error);
    case OPTION_DICT:
        return keep_if(DICT_DICT, "a dictionary", value, out, error);
    case OPTION_ARRAY:
        return keep_if(DICT_ARRAY, "an array of dictionaries", value, out, error);
    default:
        if (streq(option->key, "mem") || streq(option->key, "gpu-mem"))
            return normalize_memory(option, value, out, error);
        return normalize_number(option, value, out, error);
    }
}

static bool set_has(const OptionSet *set, const Option *option) {
    return (option->groups & set->groups) != 0 || text_index(set->keys, option->key) >= 0;
}

/* set may be NULL, for any key. */
static int unknown_key(const OptionSet *set, const char *key, Error *error) {
    if (option_find(key))
        return error_set(error, ERROR_INVALID, "the option '%s' does not apply here", key);

    Suggestion suggestion = {.word = key};
    for (size_t i = 0; i < ELEMENTSOF(options); i++)
        if (!set || set_has(set, &options[i]))
            suggestion_consider(&suggestion, options[i].key);
    if (suggestion.best)
        return error_set(error, ERROR_INVALID, "unknown option '%s': did you mean '%s'?", key,
                         suggestion.best);
    return error_set(error, ERROR_INVALID, "unknown option '%s'", key);
}

int option_check(const char *key, const char *text, Error *error) {
    const Option *option = option_find(key);
    if (!option)
        return unknown_key(NULL, key, error);

    _cleanup_dict_ Dict scratch = {0};
    const Ids any_last = {.ranges = &(IdRange){1, 1}, .n = 1};
    const DictEntry value = {DICT_BYTES, key, text, strlen(text)};
    return option_normalize(option, &value, &any_last, &scratch, error);
}

int options_normalize(const OptionSet *set, const Dict *request, const Ids *last, Dict *out,
                      Error *error) {
    DICT_FOREACH (entry, request) {
        const Option *option = option_find(entry.key);
        if (!option || !set_has(set, option))
            return unknown_key(set, entry.key, error);
        if (dict_has(out, entry.key))
            return error_set(error, ERROR_INVALID, "the option '%s' is given twice", entry.key);

        int r = option_normalize(option, &entry, last, out, error);
        if (r < 0) {
            error_prefix(error, "%s: ", entry.key);
            return r;
        }
    }
    if (dict_has(out, "mem-auto") && !(set->groups & OPTIONS_MUTABLE))
        return error_set(error, ERROR_INVALID, "mem: only a task's memory can be 'auto'");
    return dict_status(out) < 0 ? error_set_errno(error, ENOMEM, "cannot hold the request") : 0;
}

void options_extract(const Dict *from, unsigned groups, Dict *out) {
    DICT_FOREACH (entry, from) {
        const Option *option = option_find(entry.key);
        if (option && (option->groups & groups) != 0)
            dict_add(out, &entry);
    }
}
