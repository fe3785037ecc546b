#include "daemon/config/settings.h"

#include <ctype.h>
#include <pwd.h>
#include <strings.h>

#include "base/text.h"
#include "daemon/config/settings-values.h"
#include "protocol/limits.h"

/* A cap that [user.NAME] leaves to [users]. No parser gives this value. */
#define INHERITED UINT64_MAX

typedef struct Key {
    const char *name;
    SettingParser *parse;
    size_t offset;
} Key;

/* Records which line set a field, so that setting it twice is an error. */
typedef struct Given {
    const Key *key;
    size_t index; /* of its user or GPU */
    unsigned line;
} Given;

typedef struct Loader {
    Settings *settings;
    const char *path;
    VECTOR(Given) given;
} Loader;

static const Key general_keys[] = {
    {"cpus", setting_share, offsetof(Settings, cpus)},
    {"mem", setting_size, offsetof(Settings, memory)},
    {"mem-reserve", setting_size, offsetof(Settings, memory_reserve)},
    {"default-mem", setting_size, offsetof(Settings, default_memory)},
    {"default-pids", setting_count, offsetof(Settings, default_pids)},
    {"default-time", setting_time, offsetof(Settings, default_time)},
    {"default-grace", setting_time, offsetof(Settings, default_grace)},
    {"send-ahead", setting_time, offsetof(Settings, send_ahead)},
    {"strict", setting_flag, offsetof(Settings, strict)},
    {"discover-gpus", setting_flag, offsetof(Settings, discover_gpus)},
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
    {0},
};

static const Key gpu_keys[] = {
    {"devices", setting_paths, offsetof(GpuSettings, devices)},
    {"uuid", setting_uuid, offsetof(GpuSettings, uuid)},
    {"mem", setting_size, offsetof(GpuSettings, memory)},
    {0},
};

/* Normalizes a key's spelling: "Default_Memory" becomes "default-mem". */
static char *canonical_key(const char *key) {
    char *name = xstrdup(key);
    for (char *p = name; *p; p++)
        *p = (char)(*p == '_' || *p == ' ' ? '-' : tolower((unsigned char)*p));
    char *memory = strstr(name, "memory");
    if (memory)
        memmove(memory + strlen("mem"), memory + strlen("memory"),
                strlen(memory) - strlen("memory") + 1);
    return name;
}

static const Key *find_key(const Key *keys, const char *name) {
    for (const Key *key = keys; key->name; key++)
        if (streq(key->name, name))
            return key;
    return NULL;
}

static int refuse_key(const Key *keys, const SettingsLine *line, const char *name, Error *error) {
    const char *home = find_key(general_keys, name) ? "above the first [section]"
                       : find_key(user_keys, name)  ? "under [users] or [user.NAME]"
                       : find_key(gpu_keys, name)   ? "under [gpu.NAME]"
                                                    : NULL;
    if (home)
        return error_set(error, ERROR_INVALID, "'%s' belongs %s", line->key, home);

    _cleanup_free_ char *as_default = xasprintf("default-%s", name);
    Suggestion suggestion = {.word = name};
    for (const Key *key = keys; key->name; key++)
        suggestion_consider(&suggestion, key->name);
    const char *best = find_key(keys, as_default) ? as_default : suggestion.best;
    if (best)
        return error_set(error, ERROR_INVALID, "unknown key '%s'; did you mean '%s'?", line->key,
                         best);

    _cleanup_buffer_ Buffer known = {0};
    for (const Key *key = keys; key->name; key++)
        buffer_printf(&known, "%s%s", key == keys ? "" : ", ", key->name);
    return error_set(error, ERROR_INVALID, "unknown key '%s'\nthe keys here are %s", line->key,
                     buffer_string(&known));
}

/* Accounts come and go without anyone editing the settings, so a name that is missing from the
 * system must not keep the daemon from starting. */
static void warn_of_missing(Loader *loader, const char *kind, const char *name, const char *what) {
    Buffer *warnings = &loader->settings->warnings;
    _cleanup_free_ char *text =
        xasprintf("%s: there is no %s '%s', so %s has no effect", loader->path, kind, name, what);
    STRING_LIST_FOREACH (earlier, string_list_of(warnings))
        if (streq(earlier, text))
            return;
    string_list_add(warnings, text);
    must(buffer_status(warnings));
}

static int set_field(Loader *loader, const Key *keys, void *object, size_t index,
                     const SettingsLine *line, Error *error) {
    _cleanup_free_ char *name = canonical_key(line->key);
    const Key *key = find_key(keys, name);
    if (!key)
        return refuse_key(keys, line, name, error);

    for (size_t i = 0; i < loader->given.n; i++)
        if (loader->given.items[i].key == key && loader->given.items[i].index == index)
            return error_set(error, ERROR_INVALID, "'%s' is already set on line %u", line->key,
                             loader->given.items[i].line);
    VECTOR_PUSH(&loader->given, (Given){key, index, line->number});

    int r = key->parse(line, (char *)object + key->offset, error);
    if (r < 0 && streq(key->name, "admin-group") && *line->value) {
        warn_of_missing(loader, "group", line->value, key->name);
        return 0;
    }
    if (r < 0)
        error_prefix(error, "%s: ", line->key);
    return r;
}

static bool is_name(const char *text) {
    for (const char *p = text; *p; p++)
        if (!isalnum((unsigned char)*p) && !strchr("-_.", *p))
            return false;
    return *text != '\0';
}

static int refuse_name(const char *name, Error *error) {
    return error_set(error, ERROR_INVALID,
                     "'%s' is not a name of letters, digits, '-', '_' and '.'", name);
}

static int set_gpu(Loader *loader, const char *name, const SettingsLine *line, Error *error) {
    __auto_type gpus = &loader->settings->gpus;
    if (!is_name(name))
        return refuse_name(name, error);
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
                                          INHERITED, INHERITED, INHERITED});
    return set_field(loader, user_keys, &users->items[i], i, line, error);
}

static int add_resource(Settings *settings, const SettingsLine *line, Error *error) {
    if (!is_name(line->key))
        return refuse_name(line->key, error);
    _cleanup_free_ char *name = canonical_key(line->key);
    if (find_key(general_keys, name))
        return refuse_key(general_keys, line, name, error);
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

    for (size_t i = 0; i < ELEMENTSOF(general); i++)
        if (strcasecmp(section, general[i]) == 0)
            return set_field(loader, general_keys, settings, 0, line, error);
    if (strcasecmp(section, "resources") == 0)
        return add_resource(settings, line, error);
    if (strcasecmp(section, "users") == 0)
        return set_field(loader, user_keys, &settings->every_user, SIZE_MAX, line, error);
    if (section_name(section, "user"))
        return set_user(loader, section_name(section, "user"), line, error);
    if (section_name(section, "gpu"))
        return set_gpu(loader, section_name(section, "gpu"), line, error);
    return error_set(error, ERROR_INVALID,
                     "unknown section [%s]\nthe sections are [general], [hooks], [resources], "
                     "[users], [user.NAME] and [gpu.NAME]",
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
        .default_pids = 4096,
        .default_grace = 10 * USEC_PER_SEC,
        .send_ahead = 10 * USEC_PER_MSEC,
        .discover_gpus = true,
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
    Loader loader = {.settings = settings, .path = path};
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
    return 0;
}

void settings_clear(Settings *settings) {
    free(settings->data);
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
