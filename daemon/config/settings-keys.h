/* Sets the fields of a section from its lines, by a table of its keys. */
#pragma once

#include "daemon/config/settings-values.h"
#include "daemon/config/settings.h"

/* A table ends with one that has no name. */
typedef struct Key {
    const char *name;
    SettingParser *parse;
    size_t offset;
} Key;

/* Where the keys of a table belong, for the error about one that is somewhere else. */
typedef struct KeyHome {
    const Key *keys;
    const char *where;
} KeyHome;

/* Records which line set a field, so that setting it twice is an error. */
typedef struct Given {
    const Key *key;
    size_t index; /* of its user, GPU, queue or group */
    unsigned line;
} Given;

typedef struct Loader {
    Settings *settings;
    const char *path;
    const KeyHome *homes; /* end in {0} */
    VECTOR(Given) given;
} Loader;

/* Normalizes a key's spelling: "Default_Memory" becomes "default-mem". The caller frees it. */
char *canonical_key(const char *key);
const Key *find_key(const Key *keys, const char *name);
int refuse_key(const Loader *loader, const Key *keys, const SettingsLine *line, Error *error);
int set_field(Loader *loader, const Key *keys, void *object, size_t index, const SettingsLine *line,
              Error *error);

/* For a name that the settings make up: of a GPU, a resource or a queue. */
int check_name(const char *name, Error *error);

/* Adds to Settings.warnings, unless it is there. */
void loader_warn(Loader *loader, const char *format, ...) _printf_(2, 3);
/* Accounts come and go without anyone editing the settings, so a name that is missing from the
 * system must not keep the daemon from starting. */
void warn_of_missing(Loader *loader, const char *kind, const char *name, const char *what);
