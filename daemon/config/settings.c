#include "daemon/config/settings.h"

#include <pwd.h>
#include <strings.h>

#include "base/units.h"
#include "daemon/config/settings-rules.h"
#include "protocol/limits.h"

/* A cap that [user.NAME] leaves to [users]. No parser gives this value. */
#define INHERITED UINT64_MAX

static int setting_default_memory(const SettingsLine *line, void *field, Error *error) {
    Settings *settings = field;
    return parse_size_or_auto(line->value, &settings->default_memory,
                              &settings->default_memory_is_auto, error);
}

static const Key general_keys[] = {
    {"cpus", setting_share, offsetof(Settings, cpus)},
    {"mem", setting_size, offsetof(Settings, memory)},
    {"mem-reserve", setting_size, offsetof(Settings, memory_reserve)},
    {"default-mem", setting_default_memory, 0},
    {"default-pids", setting_count, offsetof(Settings, default_pids)},
    {"default-time", setting_time, offsetof(Settings, default_time)},
    {"default-grace", setting_time, offsetof(Settings, default_grace)},
    {"max-mem", setting_size, offsetof(Settings, rules.max.memory)},
    {"max-time", setting_time, offsetof(Settings, rules.max.time)},
    {"max-grace", setting_positive_time, offsetof(Settings, rules.max.grace)},
    {"half-life", setting_time, offsetof(Settings, rules.half_life)},
    {"send-ahead", setting_time, offsetof(Settings, send_ahead)},
    {"strict", setting_flag, offsetof(Settings, strict)},
    {"discover-gpus", setting_flag, offsetof(Settings, discover_gpus)},
    {"gpu-uuids", setting_flag, offsetof(Settings, gpu_uuids)},
    {"gpu-outside-mem", setting_size_or_off, offsetof(Settings, gpu_outside_memory)},
    {"gpu-outside-load", setting_percentage, offsetof(Settings, gpu_outside_load)},
    {"gpu-idle-limit", setting_time, offsetof(Settings, gpu_idle_limit)},
    {"admin-group", setting_group, offsetof(Settings, admin_group)},
    {"data-dir", setting_path, offsetof(Settings, data)},
    {"result-quota", setting_size, offsetof(Settings, result_quota)},
    {"log-size", setting_size, offsetof(Settings, log_size)},
    {"keep-history", setting_time, offsetof(Settings, keep_history)},
    {"history-cache", setting_size, offsetof(Settings, history_cache)},
    {"keep-logs", setting_time, offsetof(Settings, keep_logs)},
    {"pre-kill", setting_hook, offsetof(Settings, hooks[HOOK_PRE_KILL])},
    {"post-kill", setting_hook, offsetof(Settings, hooks[HOOK_POST_KILL])},
    {"on-end", setting_hook, offsetof(Settings, hooks[HOOK_ON_END])},
    {"hook-timeout", setting_positive_time, offsetof(Settings, hook_timeout)},
    {"slurm", setting_flag, offsetof(Settings, slurm)},
    {"slurm-max-jobs", setting_positive_count, offsetof(Settings, slurm_max_jobs)},
    {"slurm-poll", setting_positive_time, offsetof(Settings, slurm_poll)},
    {0},
};

static const Key user_keys[] = {
    {"cpus", setting_share, offsetof(UserSettings, cpus)},
    {"mem", setting_size, offsetof(UserSettings, memory)},
    {"gpus", setting_share, offsetof(UserSettings, gpus)},
    {"queued", setting_count, offsetof(UserSettings, queued)},
    {"connections", setting_count, offsetof(UserSettings, connections)},
    {"disk", setting_size, offsetof(UserSettings, disk)},
    {"daemon-mem", setting_size, offsetof(UserSettings, daemon_memory)},
    {"weight", setting_weight, offsetof(UserSettings, weight)},
    {0},
};

static const Key gpu_keys[] = {
    {"devices", setting_paths, offsetof(GpuSettings, devices)},
    {"uuid", setting_uuid, offsetof(GpuSettings, uuid)},
    {"mem", setting_size, offsetof(GpuSettings, memory)},
    {0},
};

static const KeyHome homes[] = {
    {general_keys, "above the first [section]"},
    {user_keys, "under [users] or [user.NAME]"},
    {gpu_keys, "under [gpu.NAME]"},
    {queue_keys, "under [queue.NAME]"},
    {0},
};

static int set_gpu(Loader *loader, const char *name, const SettingsLine *line, Error *error) {
    __auto_type gpus = &loader->settings->gpus;
    if (check_name(name, error) < 0)
        return -ERROR_INVALID;
    size_t i = 0;
    while (i < gpus->n && !streq(gpus->items[i].name, name))
        i++;
    if (i == LIMIT_GPUS)
        return error_set(error, ERROR_LIMIT, "there can be at most %d GPUs", LIMIT_GPUS);
    if (i == gpus->n)
        VECTOR_PUSH(gpus, (GpuSettings){.name = xstrdup(name)});
    return set_field(loader, gpu_keys, &gpus->items[i], i, line, error);
}

static int set_user(Loader *loader, const char *name, const SettingsLine *line, Error *error) {
    __auto_type users = &loader->settings->users;
    const struct passwd *user = getpwnam(name);
    uid_t uid = user ? user->pw_uid : 0;
    if (!user && !parse_id(name, &uid)) {
        _cleanup_free_ char *section = xasprintf("[%s]", line->section);
        warn_of_missing(loader, "user", name, section);
        /* Its keys are still checked, under an index that no other line has. */
        return set_field(loader, user_keys, &(UserSettings){0}, SIZE_MAX - line->number, line,
                         error);
    }
    size_t i = 0;
    while (i < users->n && users->items[i].uid != uid)
        i++;
    if (i == users->n)
        VECTOR_PUSH(users, (UserSettings){uid, INHERITED, INHERITED, INHERITED, INHERITED,
                                          INHERITED, INHERITED, INHERITED, .weight = 0});
    return set_field(loader, user_keys, &users->items[i], i, line, error);
}

static int add_resource(Loader *loader, const SettingsLine *line, Error *error) {
    Settings *settings = loader->settings;
    if (check_name(line->key, error) < 0)
        return -ERROR_INVALID;
    _cleanup_free_ char *name = canonical_key(line->key);
    if (find_key(general_keys, name))
        return refuse_key(loader, general_keys, line, error);
    for (size_t i = 0; i < settings->resources.n; i++)
        if (streq(settings->resources.items[i].name, line->key))
            return error_set(error, ERROR_INVALID, "'%s' is already set", line->key);
    if (settings->resources.n == LIMIT_COUNTED)
        return error_set(error, ERROR_LIMIT, "there can be at most %d resources", LIMIT_COUNTED);

    uint64_t total = 0;
    int r = setting_count(line, &total, error);
    if (r < 0)
        error_prefix(error, "%s: ", line->key);
    else
        VECTOR_PUSH(&settings->resources, (ResourceSettings){xstrdup(line->key), total});
    return r;
}

/* The NAME of "kind.NAME", or NULL. */
static const char *section_name(const char *section, const char *kind) {
    size_t n = strlen(kind);
    return strncasecmp(section, kind, n) == 0 && section[n] == '.' ? section + n + 1 : NULL;
}

static int on_line(const SettingsLine *line, void *userdata, Error *error) {
    static const char *const general[] = {"", "general", "scheduler", "cgsched", "hooks"};
    Loader *loader = userdata;
    Settings *settings = loader->settings;
    const char *section = line->section;

    if (section_name(section, "queue"))
        return set_queue(loader, section_name(section, "queue"), line, error);
    if (!line->key)
        return 0;
    if (section_name(section, "group"))
        return set_group(loader, section_name(section, "group"), line, error);
    for (size_t i = 0; i < ELEMENTSOF(general); i++)
        if (strcasecmp(section, general[i]) == 0)
            return set_field(loader, general_keys, settings, 0, line, error);
    if (strcasecmp(section, "resources") == 0)
        return add_resource(loader, line, error);
    if (strcasecmp(section, "users") == 0)
        return set_field(loader, user_keys, &settings->every_user, SIZE_MAX, line, error);
    if (section_name(section, "user"))
        return set_user(loader, section_name(section, "user"), line, error);
    if (section_name(section, "gpu"))
        return set_gpu(loader, section_name(section, "gpu"), line, error);
    return error_set(error, ERROR_INVALID,
                     "unknown section [%s]\nthe sections are [general], [hooks], [resources], "
                     "[users], [user.NAME], [group.NAME], [queue.NAME] and [gpu.NAME]",
                     section);
}

static void inherit_caps(UserSettings *user, const UserSettings *every_user) {
    for (const Key *key = user_keys; key->name; key++) {
        uint64_t *cap = (uint64_t *)((char *)user + key->offset);
        if (*cap == INHERITED)
            *cap = *(const uint64_t *)((const char *)every_user + key->offset);
    }
}

int settings_load(Settings *settings, const char *path, Error *error) {
    *settings = (Settings){
        .memory_reserve = UINT64_MAX,
        .rules.half_life = USEC_INFINITY,
        .default_pids = 4096,
        .default_grace = 10 * USEC_PER_SEC,
        .send_ahead = 10 * USEC_PER_MSEC,
        .discover_gpus = true,
        .gpu_outside_memory = 1 << 30,
        .gpu_outside_load = 20,
        .admin_group = (gid_t)-1,
        .history_cache = 4 << 20,
        .keep_history = USEC_PER_SEC * 60 * 60 * 24 * 90,
        .hook_timeout = 10 * USEC_PER_SEC,
        .slurm = true,
        .slurm_max_jobs = 5000,
        .slurm_poll = 10 * USEC_PER_SEC,
        .every_user = {.uid = (uid_t)-1,
                       .queued = 10000000,
                       .connections = 4096,
                       .disk = UINT64_MAX,
                       .daemon_memory = UINT64_MAX},
    };
    Loader loader = {.settings = settings, .path = path, .homes = homes};
    int r = settings_file_read(path, on_line, &loader, error);
    VECTOR_CLEAR(&loader.given);
    if (r < 0)
        return r;

    for (size_t i = 0; i < settings->users.n; i++)
        inherit_caps(&settings->users.items[i], &settings->every_user);
    for (size_t i = 0; i < settings->gpus.n; i++)
        if (settings->gpus.items[i].devices.size == 0)
            return error_set(error, ERROR_INVALID, "%s: [gpu.%s] needs 'devices = PATH...'", path,
                             settings->gpus.items[i].name);
    return rules_check(&loader, error);
}

void settings_clear(Settings *settings) {
    free(settings->data);
    rules_clear(&settings->rules);
    buffer_clear(&settings->warnings);
    for (Hook hook = 0; hook < HOOK_COUNT; hook++)
        free(settings->hooks[hook]);
    for (size_t i = 0; i < settings->gpus.n; i++) {
        free(settings->gpus.items[i].name);
        free(settings->gpus.items[i].uuid);
        buffer_clear(&settings->gpus.items[i].devices);
    }
    for (size_t i = 0; i < settings->resources.n; i++)
        free(settings->resources.items[i].name);
    free(settings->users.items);
    free(settings->gpus.items);
    free(settings->resources.items);
    *settings = (Settings){0};
}

const UserSettings *settings_for_user(const Settings *settings, uid_t uid) {
    for (size_t i = 0; i < settings->users.n; i++)
        if (settings->users.items[i].uid == uid)
            return &settings->users.items[i];
    return &settings->every_user;
}
