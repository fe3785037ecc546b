#include "daemon/config/settings-rules.h"

#include <grp.h>
#include <pwd.h>

#include "base/text.h"
#include "base/units.h"
#include "protocol/limits.h"

#define HIGHEST_PRIORITY 1000000000

static int setting_priority(const SettingsLine *line, void *field, Error *error) {
    int64_t priority = 0;
    int r = parse_integer(line->value, &priority, error);
    if (r >= 0 && (priority > HIGHEST_PRIORITY || priority < -HIGHEST_PRIORITY))
        return error_set(error, ERROR_INVALID, "'%s' is not between -%d and %d", line->value,
                         HIGHEST_PRIORITY, HIGHEST_PRIORITY);
    *(int32_t *)field = (int32_t)priority;
    return r;
}

static int setting_preempt_mode(const SettingsLine *line, void *field, Error *error) {
    bool flag = false;
    int index = -1;
    for (int i = 0; i < PREEMPT_MODE_COUNT; i++)
        if (strcasecmp(preempt_mode_names[i], line->value) == 0)
            index = i;
    if (index < 0 && parse_boolean(line->value, &flag, NULL) < 0)
        return error_set(error, ERROR_INVALID, "'%s' is not requeue, freeze or no", line->value);
    *(PreemptMode *)field = index >= 0 ? (PreemptMode)index
                            : flag     ? PREEMPT_REQUEUE
                                       : PREEMPT_NEVER;
    return 0;
}

/* set_queue() reads the names, as it can warn of those that are missing. */
static int setting_restriction(const SettingsLine *line, void *field, Error *error) {
    *(bool *)field = true;
    return *line->value ? 0
                        : error_set(error, ERROR_INVALID,
                                    "it names nobody\nto let everyone in, remove the line");
}

const Key queue_keys[] = {
    {"priority", setting_priority, offsetof(QueueRules, priority)},
    {"default-time", setting_time, offsetof(QueueRules, default_time)},
    {"max-time", setting_positive_time, offsetof(QueueRules, max.time)},
    {"max-mem", setting_size, offsetof(QueueRules, max.memory)},
    {"max-grace", setting_positive_time, offsetof(QueueRules, max.grace)},
    {"running", setting_count, offsetof(QueueRules, running)},
    {"cpus", setting_share, offsetof(QueueRules, cpus)},
    {"mem", setting_size, offsetof(QueueRules, memory)},
    {"gpus", setting_share, offsetof(QueueRules, gpus)},
    {"users", setting_restriction, offsetof(QueueRules, is_restricted)},
    {"groups", setting_restriction, offsetof(QueueRules, is_restricted)},
    {"preemptible", setting_preempt_mode, offsetof(QueueRules, preempt_mode)},
    {0},
};

static const Key group_keys[] = {
    {"cpus", setting_share, offsetof(GroupRules, cpus)},
    {"mem", setting_size, offsetof(GroupRules, memory)},
    {"gpus", setting_share, offsetof(GroupRules, gpus)},
    {"weight", setting_weight, offsetof(GroupRules, weight)},
    {0},
};

static bool add_member(IdList *members, const char *name, bool is_group) {
    const struct group *group = is_group ? getgrnam(name) : NULL;
    const struct passwd *user = is_group ? NULL : getpwnam(name);
    id_t id = group ? group->gr_gid : user ? user->pw_uid : 0;
    if (!group && !user && !parse_id(name, &id))
        return false;
    VECTOR_PUSH(members, id);
    return true;
}

/* Elsewhere a cap of 0 is none. Here it would be read as "may have none", and do the opposite. */
static int refuse_zero(const Key *key, const void *object, const SettingsLine *line, Error *error) {
    bool is_cap =
        key->parse == setting_share || key->parse == setting_size || key->parse == setting_count;
    if (!is_cap || *(const uint64_t *)((const char *)object + key->offset) > 0)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "%s: it must be more than 0\nfor no limit, remove the line", line->key);
}

static int set_cap(Loader *loader, const Key *keys, void *object, size_t index,
                   const SettingsLine *line, Error *error) {
    _cleanup_free_ char *name = canonical_key(line->key);
    return set_field(loader, keys, object, index, line, error)
               ?: refuse_zero(find_key(keys, name), object, line, error);
}

int set_queue(Loader *loader, const char *name, const SettingsLine *line, Error *error) {
    __auto_type queues = &loader->settings->rules.queues;
    if (check_name(name, error) < 0)
        return -ERROR_INVALID;
    size_t i = 0;
    while (i < queues->n && !streq(queues->items[i].name, name))
        i++;
    if (i == LIMIT_QUEUES)
        return error_set(error, ERROR_LIMIT, "there can be at most %d queues", LIMIT_QUEUES);
    if (i == queues->n)
        VECTOR_PUSH(queues, (QueueRules){.name = xstrdup(name)});
    if (!line->key)
        return 0;

    QueueRules *queue = &queues->items[i];
    int r = set_cap(loader, queue_keys, queue, i, line, error);
    bool is_groups = strcasecmp(line->key, "groups") == 0;
    if (r < 0 || (!is_groups && strcasecmp(line->key, "users") != 0))
        return r;
    _cleanup_free_ char *copy = xstrdup(line->value);
    _cleanup_free_ char *what = xasprintf("its place in [%s]", line->section);
    for (char *rest = copy, *word; (word = strtok_r(rest, ", \t", &rest));)
        if (!add_member(is_groups ? &queue->groups : &queue->users, word, is_groups))
            warn_of_missing(loader, is_groups ? "group" : "user", word, what);
    return 0;
}

int set_group(Loader *loader, const char *name, const SettingsLine *line, Error *error) {
    __auto_type groups = &loader->settings->rules.groups;
    gid_t gid = 0;
    const struct group *entry = getgrnam(name);
    if (!entry && !parse_id(name, &gid)) {
        _cleanup_free_ char *section = xasprintf("[%s]", line->section);
        warn_of_missing(loader, "group", name, section);
        /* Its keys are still checked, under an index that no other line has. */
        return set_cap(loader, group_keys, &(GroupRules){0}, SIZE_MAX - line->number, line, error);
    }
    gid = entry ? entry->gr_gid : gid;

    size_t i = 0;
    while (i < groups->n && groups->items[i].gid != gid)
        i++;
    if (i == LIMIT_QUEUES)
        return error_set(error, ERROR_LIMIT, "there can be at most %d groups", LIMIT_QUEUES);
    if (i == groups->n) {
        VECTOR_PUSH(groups, (GroupRules){xstrdup(name), .gid = gid});
        for (char **member = entry ? entry->gr_mem : NULL; member && *member; member++)
            add_member(&groups->items[i].users, *member, false);
    }
    return set_cap(loader, group_keys, &groups->items[i], i, line, error);
}

static int check_default(const Loader *loader, const char *queue, const char *what, uint64_t usual,
                         uint64_t most, Error *error) {
    if (most == 0 || usual <= most)
        return 0;
    return error_set(error, ERROR_INVALID, "%s: default-%s is more than max-%s%s%s%s", loader->path,
                     what, what, queue ? " in [queue." : "", queue ?: "", queue ? "]" : "");
}

/* A cap on memory is a sum of reservations, and a task without a limit reserves none. */
static void check_memory_cap(Loader *loader, const char *kind, const char *name, uint64_t cap,
                             uint64_t most) {
    const Settings *settings = loader->settings;
    if (cap > 0 && (most | settings->rules.max.memory | settings->default_memory) == 0 &&
        !settings->default_memory_is_auto)
        loader_warn(loader,
                    "'mem' in [%s.%s] does not count tasks that have no --mem\n"
                    "set default-mem or max-mem, so that every task has one",
                    kind, name);
}

int rules_check(Loader *loader, Error *error) {
    const Settings *settings = loader->settings;
    const Rules *rules = &settings->rules;
    int r = check_default(loader, NULL, "time", settings->default_time, rules->max.time, error)
                ?: check_default(loader, NULL, "mem", settings->default_memory, rules->max.memory,
                                 error);
    for (size_t i = 0; r >= 0 && i < rules->queues.n; i++) {
        const QueueRules *queue = &rules->queues.items[i];
        r = check_default(loader, queue->name, "time", queue->default_time,
                          queue->max.time ?: rules->max.time, error);
        check_memory_cap(loader, "queue", queue->name, queue->memory, queue->max.memory);
    }
    for (size_t i = 0; i < rules->groups.n; i++)
        check_memory_cap(loader, "group", rules->groups.items[i].name,
                         rules->groups.items[i].memory, 0);
    return r;
}
