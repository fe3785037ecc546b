#include "daemon/config/settings-keys.h"

#include <ctype.h>

#include "base/text.h"

char *canonical_key(const char *key) {
    char *name = xstrdup(key);
    for (char *p = name; *p; p++)
        *p = (char)(*p == '_' || *p == ' ' ? '-' : tolower((unsigned char)*p));
    char *memory = strstr(name, "memory");
    if (memory)
        memmove(memory + strlen("mem"), memory + strlen("memory"),
                strlen(memory) - strlen("memory") + 1);
    return name;
}

const Key *find_key(const Key *keys, const char *name) {
    for (const Key *key = keys; key->name; key++)
        if (streq(key->name, name))
            return key;
    return NULL;
}

int refuse_key(const Loader *loader, const Key *keys, const SettingsLine *line, Error *error) {
    _cleanup_free_ char *name = canonical_key(line->key);
    for (const KeyHome *home = loader->homes; home->keys; home++)
        if (find_key(home->keys, name))
            return error_set(error, ERROR_INVALID, "'%s' belongs %s", line->key, home->where);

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

void loader_warn(Loader *loader, const char *format, ...) {
    Buffer *warnings = &loader->settings->warnings;
    _cleanup_buffer_ Buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_printf(&text, "%s: ", loader->path);
    buffer_vprintf(&text, format, args);
    va_end(args);
    STRING_LIST_FOREACH (earlier, string_list_of(warnings))
        if (streq(earlier, buffer_string(&text)))
            return;
    string_list_add(warnings, buffer_string(&text));
    must(buffer_status(warnings));
}

void warn_of_missing(Loader *loader, const char *kind, const char *name, const char *what) {
    loader_warn(loader, "there is no %s '%s', so %s has no effect\ncorrect the name, or remove it",
                kind, name, what);
}

int set_field(Loader *loader, const Key *keys, void *object, size_t index, const SettingsLine *line,
              Error *error) {
    _cleanup_free_ char *name = canonical_key(line->key);
    const Key *key = find_key(keys, name);
    if (!key)
        return refuse_key(loader, keys, line, error);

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

int check_name(const char *name, Error *error) {
    const char *p = name;
    while (*p && (isalnum((unsigned char)*p) || strchr("-_.", *p)))
        p++;
    if (p > name && !*p)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "'%s' is not a name of letters, digits, '-', '_' and '.'", name);
}
