#include "daemon/model/spec.h"

const ExecutorTraits executor_traits[EXECUTOR_KIND_COUNT] = {
    [EXECUTOR_LOCAL] = {"command", "local", .runs_command = true, .holds_resources = true},
    [EXECUTOR_REMOTE] = {"command", "slurm", .runs_command = true, .is_remote = true},
    [EXECUTOR_ACTOR] = {"call", "local", .runs_in_worker = true},
    [EXECUTOR_STORED] = {"file", "local", .runs_command = false},
    [EXECUTOR_WARM] = {"call", "local", .runs_in_worker = true, .holds_resources = true},
};

// clang-format off
#define TYPE_OF(type)                                                                              \
    _Generic((type){0}, bool: SPEC_BOOL, int32_t: SPEC_32, uint32_t: SPEC_32, uint64_t: SPEC_64,   \
             const char *: SPEC_STRING, StringList: SPEC_LIST, Bytes: SPEC_BYTES)
// clang-format on
#define ROW(type, member, key, fallback, ...)                                                      \
    {key, TYPE_OF(type), offsetof(Spec, member), .flags = __VA_ARGS__},
#define DEFAULT(type, member, key, fallback, ...) .member = fallback,

const SpecOption spec_options[SPEC_ROW_COUNT] = {SPEC_OPTIONS(ROW)};

const SpecOption *spec_option(const char *key) {
    SPEC_OPTION_FOREACH (option)
        if (option->key[0] == key[0] && streq(option->key, key))
            return option;
    return NULL;
}

/* A value of the wrong type, which only a damaged store can hold, leaves the default. */
static void read_member(SpecType type, const DictEntry *entry, void *member) {
    bool is_string = entry->type == DICT_BYTES || entry->type == DICT_TEXT;
    if (type == SPEC_BOOL)
        *(bool *)member = dict_entry_int(entry, *(bool *)member) != 0;
    else if (type == SPEC_32)
        *(uint32_t *)member = (uint32_t)dict_entry_int(entry, *(uint32_t *)member);
    else if (type == SPEC_64)
        *(int64_t *)member = dict_entry_int(entry, *(int64_t *)member);
    else if (type == SPEC_STRING && is_string)
        *(const char **)member = entry->value;
    else if (type == SPEC_BYTES && is_string)
        *(Bytes *)member = (Bytes){entry->value, entry->size};
    else if (type == SPEC_LIST && entry->type == DICT_LIST)
        *(StringList *)member = (StringList){entry->value, entry->size};
}

/* "on" is "local" or the name of another scheduler by now: submit.c has settled "auto". */
ExecutorKind executor_kind_of(const Dict *options) {
    const char *on = dict_get_string(options, "on");
    if (on && !streq(on, "local"))
        return EXECUTOR_REMOTE;
    if (dict_has(options, "replicas"))
        return EXECUTOR_LOCAL;
    if (dict_has(options, "pool"))
        return dict_has(options, "argv") ? EXECUTOR_LOCAL : EXECUTOR_WARM;
    if (dict_has(options, "actor"))
        return EXECUTOR_ACTOR;
    return dict_get_bool(options, "put") ? EXECUTOR_STORED : EXECUTOR_LOCAL;
}

void spec_parse(Spec *spec, const Dict *options) {
    *spec = (Spec){.options = *options, SPEC_OPTIONS(DEFAULT)};
    DICT_FOREACH (entry, options) {
        const SpecOption *option = spec_option(entry.key);
        if (option)
            read_member(option->type, &entry, (char *)spec + option->offset);
    }

    spec->need.executor_kind = executor_kind_of(options);
    if (spec_has(spec, cpus))
        spec->cpus_capped = spec->cpus > 0;
    else if (!executor_traits[spec->need.executor_kind].runs_command && !spec_holds_resources(spec))
        spec->cpus = 0;
    if (spec->replicas > 0 && !spec_has(spec, linger))
        spec->linger = 0;
}

const char *spec_string(const Spec *spec, const char *key) {
    const SpecOption *option = spec_option(key);
    assert(option && option->type == SPEC_STRING);
    return *(const char *const *)((const char *)spec + option->offset);
}

const char *spec_find_flagged(const Dict *options, unsigned flags) {
    SPEC_OPTION_FOREACH (option)
        if ((option->flags & flags) && dict_has(options, option->key))
            return option->key;
    return NULL;
}

static void describe_limit(const SpecOption *option, const void *member, Dict *limits) {
    if (option->type == SPEC_LIST) {
        if (((const StringList *)member)->data)
            dict_add_list(limits, option->limit, *(const StringList *)member);
        return;
    }
    assert(option->type == SPEC_BOOL || option->type == SPEC_32 || option->type == SPEC_64);
    uint64_t value = option->type == SPEC_BOOL ? *(const bool *)member
                     : option->type == SPEC_32 ? *(const uint32_t *)member
                                               : *(const uint64_t *)member;
    if (value == 0 && !(option->flags & SPEC_SHOWS_0))
        return;
    if (option->type == SPEC_BOOL)
        dict_add_bool(limits, option->limit, value);
    else if (option->unit > 0)
        dict_add_double(limits, option->limit, (double)value / (double)option->unit);
    else
        dict_add_uint(limits, option->limit, value);
}

void spec_describe_limits(const Spec *spec, Dict *limits) {
    SPEC_OPTION_FOREACH (option)
        if (option->limit)
            describe_limit(option, (const char *)spec + option->offset, limits);
}
