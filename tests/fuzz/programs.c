/* A command with NULs between its arguments, as it is searched for the scripts that it runs. */

#include "stamp/programs.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_buffer_ Buffer argv = {0}, paths = {0};
    _cleanup_free_ char *cwd = get_current_dir_name();
    buffer_append(&argv, size > 0 ? (const char *)data : "", size);
    buffer_putc(&argv, '\0');

    programs_find(string_list_of(&argv), "/usr/bin::tools", cwd, &paths);
    STRING_LIST_FOREACH (path, string_list_of(&paths))
        assert(*path == '/' && access(path, R_OK) == 0);
    return 0;
}
