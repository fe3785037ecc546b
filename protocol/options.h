/* Every key that a request can hold, and how its value is read.
 *
 * A key is spelled like the CLI's flag. Its value may be typed or be text as a person would write
 * it; option_normalize() turns both into the one form that is used and stored. */
#pragma once

#include "protocol/dict.h"

typedef enum OptionType {
    OPTION_FLAG,
    OPTION_INTEGER,
    OPTION_SHARE,     /* CPUs or GPUs; becomes thousandths */
    OPTION_SIZE,      /* becomes bytes */
    OPTION_DURATION,  /* a number is seconds; becomes microseconds */
    OPTION_TIMESTAMP, /* Unix seconds; becomes microseconds */
    OPTION_SIGNAL,    /* see warning-signal.h */
    OPTION_STRING,    /* without NUL */
    OPTION_DATA,
    OPTION_LIST,
    OPTION_IDS,
    OPTION_FD,
    OPTION_DICT,  /* its contents are normalized by whoever reads it */
    OPTION_ARRAY, /* likewise */
} OptionType;

typedef enum OptionGroup {
    OPTIONS_SELECT = 1 << 0,
    OPTIONS_MUTABLE = 1 << 1, /* of a task; `set` can change them */
    OPTIONS_FIXED = 1 << 2,   /* of a task; they never change */
    OPTIONS_EDGES = 1 << 3,
    OPTIONS_SWEEP = 1 << 4,
    OPTIONS_SUBMIT = 1 << 5, /* of the request, and not stored with the task */
    OPTIONS_ACTOR = 1 << 6,
    OPTIONS_CANCEL = 1 << 7,
    OPTIONS_STDIO = 1 << 8,
    OPTIONS_INTERNAL = 1 << 9, /* stored with a task, but never accepted in a request */
    OPTIONS_SLURM = 1 << 10,   /* only Slurm understands them, so they imply "on": "slurm" */
} OptionGroup;

typedef struct Option {
    const char *key;
    OptionType type;
    unsigned groups;
    int64_t min, max; /* of a number, or of the bytes in a string or list; max 0 is no bound */
} Option;

const Option *option_find(const char *key);
/* Steps through the options that are in one of the groups: from NULL, until it returns NULL. */
const Option *option_next(const Option *previous, unsigned groups);

/* Adds the normal form of `value` to `out`. `last` is what the id "last" means; it may be NULL. */
int option_normalize(const Option *option, const DictEntry *value, const Ids *last, Dict *out,
                     Error *error);

/* Whether text is a good value for the key, as far as that is known without a scheduler. */
int option_check(const char *key, const char *text, Error *error);

/* The keys that a request takes: those of some groups, and more by name (NULL-terminated). */
typedef struct OptionSet {
    unsigned groups;
    const char *keys[12];
} OptionSet;

/* Normalizes a whole request. An unknown or repeated key is an error. */
int options_normalize(const OptionSet *set, const Dict *request, const Ids *last, Dict *out,
                      Error *error);

/* Adds to `out` the entries whose keys are in one of the groups. */
void options_extract(const Dict *from, unsigned groups, Dict *out);
