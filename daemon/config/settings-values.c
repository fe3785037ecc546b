#include "daemon/config/settings-values.h"

#include <grp.h>

#include "base/alloc.h"
#include "base/units.h"
#include "protocol/dict.h"

int setting_share(const SettingsLine *line, void *field, Error *error) {
    return parse_milli(line->value, field, error);
}

int setting_size(const SettingsLine *line, void *field, Error *error) {
    return parse_size(line->value, field, error);
}

int setting_time(const SettingsLine *line, void *field, Error *error) {
    return parse_duration(line->value, field, error);
}

int setting_flag(const SettingsLine *line, void *field, Error *error) {
    return parse_boolean(line->value, field, error);
}

int setting_count(const SettingsLine *line, void *field, Error *error) {
    int64_t count = 0;
    int r = parse_integer(line->value, &count, error);
    if (r < 0)
        return r;
    if (count < 0)
        return error_set(error, ERROR_INVALID, "'%s' is less than 0", line->value);
    *(uint64_t *)field = (uint64_t)count;
    return 0;
}

int setting_percentage(const SettingsLine *line, void *field, Error *error) {
    _cleanup_free_ char *number = xstrdup(line->value);
    size_t size = strlen(number);
    int64_t value = -1;
    if (size > 0 && number[size - 1] == '%')
        number[size - 1] = '\0';
    if (parse_integer(number, &value, NULL) < 0 || value < 0 || value > 100)
        return error_set(error, ERROR_INVALID, "'%s' is not a percentage from 0 to 100",
                         line->value);
    *(uint64_t *)field = (uint64_t)value;
    return 0;
}

int setting_size_or_off(const SettingsLine *line, void *field, Error *error) {
    if (!streq(line->value, "off"))
        return setting_size(line, field, error);
    *(uint64_t *)field = UINT64_MAX;
    return 0;
}

static int check_positive(int r, const void *field, Error *error) {
    if (r >= 0 && *(const uint64_t *)field == 0)
        return error_set(error, ERROR_INVALID, "it must be more than 0");
    return r;
}

int setting_positive_count(const SettingsLine *line, void *field, Error *error) {
    return check_positive(setting_count(line, field, error), field, error);
}

int setting_weight(const SettingsLine *line, void *field, Error *error) {
    return check_positive(setting_share(line, field, error), field, error);
}

int setting_positive_time(const SettingsLine *line, void *field, Error *error) {
    return check_positive(setting_time(line, field, error), field, error);
}

int setting_hook(const SettingsLine *line, void *field, _unused_ Error *error) {
    *(char **)field = *line->verbatim ? xstrdup(line->verbatim) : NULL;
    return 0;
}

int setting_uuid(const SettingsLine *line, void *field, Error *error) {
    if (!*line->value || strpbrk(line->value, ", \t"))
        return error_set(error, ERROR_INVALID, "'%s' is not one word", line->value);
    *(char **)field = xstrdup(line->value);
    return 0;
}

static int check_absolute(const char *path, Error *error) {
    if (*path != '/')
        return error_set(error, ERROR_INVALID, "'%s' is not a full path, from '/'", path);
    return 0;
}

int setting_path(const SettingsLine *line, void *field, Error *error) {
    *(char **)field = xstrdup(line->value);
    return check_absolute(line->value, error);
}

int setting_paths(const SettingsLine *line, void *field, Error *error) {
    _cleanup_free_ char *copy = xstrdup(line->value);
    for (char *rest = copy, *path; (path = strtok_r(rest, ", \t", &rest));) {
        int r = check_absolute(path, error);
        if (r < 0)
            return r;
        string_list_add(field, path);
    }
    must(buffer_status(field));
    return 0;
}

bool parse_id(const char *text, id_t *ret) {
    int64_t number = 0;
    if (parse_integer(text, &number, NULL) < 0 || number < 0 || number >= (id_t)-1)
        return false;
    *ret = (id_t)number;
    return true;
}

int setting_group(const SettingsLine *line, void *field, Error *error) {
    const struct group *group = getgrnam(line->value);
    if (group)
        *(gid_t *)field = group->gr_gid;
    else if (!parse_id(line->value, field))
        return error_set(error, ERROR_INVALID, "there is no group '%s'", line->value);
    return 0;
}
