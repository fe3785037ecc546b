#include "daemon/config/overrides.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/core/spec.h"

#define LARGEST_FILE (1 << 20)

/* `option` is what precedes the value in the command. `setting` is NULL if the file has none. */
static void explain(const char *name, const char *option, const char *value, const char *setting,
                    Dict *out) {
    _cleanup_buffer_ Buffer message = {0}, fix = {0};
    bool conflicts = setting && !streq(setting, value);
    buffer_printf(&message, "%s is %s, because 'cgsched start %s%s' is remembered", name, value,
                  option, value);
    if (conflicts)
        buffer_printf(&message, " and overrides '%s = %s' in the settings", name, setting);
    buffer_printf(&fix, "to go by the settings: cgsched start %s0", option);

    _cleanup_dict_ Dict item = {0};
    dict_add_text(&item, "name", name);
    dict_add_text(&item, "message", buffer_string(&message));
    dict_add_text(&item, "fix", buffer_string(&fix));
    dict_add_bool(&item, "conflicts", conflicts);
    dict_push(out, &item);
}

static void explain_counted(const char *text, const Settings *settings, Dict *out) {
    _cleanup_free_ char *name = NULL, *setting = NULL;
    uint64_t total;
    if (parse_counted(text, &name, &total, NULL) < 0)
        return;
    for (size_t i = 0; i < settings->resources.n && !setting; i++)
        if (streq(settings->resources.items[i].name, name))
            setting = xasprintf("%" PRIu64, settings->resources.items[i].total);
    _cleanup_buffer_ Buffer option = {0};
    buffer_puts(&option, "--resource ");
    text_append_shell_word(&option, name);
    buffer_putc(&option, '=');
    _cleanup_free_ char *value = xasprintf("%" PRIu64, total);
    explain(name, buffer_string(&option), value, setting, out);
}

void overrides_explain(const Dict *overrides, const Settings *settings, Dict *out) {
    uint64_t cpus = dict_get_uint(overrides, "cpus", 0),
             memory = dict_get_uint(overrides, "mem", 0);
    Formatted set_cpus = format_milli(settings->cpus), set_memory = format_size(settings->memory);
    if (cpus > 0)
        explain("cpus", "--cpus ", format_milli(cpus).text,
                settings->cpus > 0 ? set_cpus.text : NULL, out);
    if (memory > 0)
        explain("mem", "--mem ", format_size(memory).text,
                settings->memory > 0 ? set_memory.text : NULL, out);
    STRING_LIST_FOREACH (text, dict_get_list(overrides, "resource"))
        explain_counted(text, settings, out);
}

static char *copy_path(const Location *location) {
    return xasprintf("%s/overrides", location->runtime);
}

void overrides_publish(const Location *location, const Dict *overrides) {
    _cleanup_free_ char *path = copy_path(location);
    if (dict_is_set(overrides, "cpus") || dict_is_set(overrides, "mem") ||
        dict_is_set(overrides, "resource"))
        (void)file_write(path, 0644, overrides->bytes.data, overrides->bytes.size);
    else
        unlink(path);
}

void overrides_recall(const Location *location, Dict *ret) {
    _cleanup_free_ char *path = copy_path(location);
    _cleanup_buffer_ Buffer bytes = {0};
    Dict view;
    if (file_read_at(AT_FDCWD, path, LARGEST_FILE, &bytes) >= 0 &&
        dict_view(bytes.data, bytes.size, &view) >= 0)
        dict_assign(ret, &view);
}
