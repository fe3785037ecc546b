#include "cli/args/slurm-spellings.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/args/flags.h"

typedef int ItemReader(cgsched_options *options, const char *name, char *rest, Error *error);

/* Splits "NAME:REST,NAME:REST". */
static int read_items(cgsched_options *options, const char *value, ItemReader *read, Error *error) {
    _cleanup_free_ char *copy = xstrdup(value);
    int r = 0;
    for (char *items = copy; r >= 0 && items;) {
        char *rest = strsep(&items, ",");
        const char *name = strsep(&rest, ":");
        r = read(options, name, rest, error);
    }
    return r;
}

int read_gpus(cgsched_options *options, const char *value, Error *error) {
    const char *colon = strrchr(value, ':');
    if (!colon)
        return set_checked(options, "gpus", value, error);
    if (colon == value || !colon[1])
        return error_set(error, ERROR_INVALID, "'%s' is not MODEL:N, such as a100:2", value);
    _cleanup_free_ char *model = xasprintf("%.*s", (int)(colon - value), value);
    int r = set_checked(options, "gpus", colon + 1, error);
    return r < 0 ? r : set_checked(options, "gpu-model", model, error);
}

static int read_gres_item(cgsched_options *options, const char *name, char *rest, Error *error) {
    const char *count = rest ?: "1";
    uint64_t milli;
    bool is_number = parse_milli(count, &milli, NULL) >= 0;
    if (streq(name, "gpu")) { /* Slurm reads "gpu:a100" as one of them */
        _cleanup_free_ char *gpus =
            xasprintf("%s%s", count, is_number || strchr(count, ':') ? "" : ":1");
        return read_gpus(options, gpus, error);
    }
    if (!is_number)
        return error_set(error, ERROR_INVALID, "'%s:%s' is not NAME:N, such as gpu:1", name, count);
    _cleanup_free_ char *resource = xasprintf("%s=%s", name, count);
    return read_resource(options, resource, error);
}

int read_gres(cgsched_options *options, const char *value, Error *error) {
    return read_items(options, value, read_gres_item, error);
}

static int read_dependency_item(cgsched_options *options, const char *name, char *rest,
                                Error *error) {
    static const char *const theirs[] = {"afterok", "afterany", "afternotok", "aftercorr", NULL};
    static const char *const ours[] = {"after", "after-any", "after-fail", "after-each"};
    /* Slurm reads a bare id as afterany. */
    if (!rest && *name >= '0' && *name <= '9')
        return set_checked(options, "after-any", name, error);

    int kind = text_index(theirs, name);
    if (kind < 0 || !rest)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not afterok:ID, afterany:ID, afternotok:ID or aftercorr:IDS",
                         name);
    int r = 0;
    while (r >= 0 && rest)
        r = set_checked(options, ours[kind], strsep(&rest, ":"), error);
    return r;
}

int read_dependency(cgsched_options *options, const char *value, Error *error) {
    return read_items(options, value, read_dependency_item, error);
}

int read_wrap(cgsched_options *options, const char *value, Error *error) {
    if (cgsched_options_has(options, "argv"))
        return error_set(error, ERROR_INVALID, "it is given twice: join the lines with ; or &&");
    cgsched_options_set_flag(options, "shell", true);
    return set_checked(options, "argv", value, error);
}
