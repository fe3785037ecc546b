/* The settings file. */

#include "daemon/config/settings.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_file_ FuzzFile file = fuzz_file(data, size);
    _cleanup_(settings_clear) Settings settings = {0};
    Error error = {0};
    assert(settings_load(&settings, file.path, &error) >= 0 || strstr(error.message, file.path));
    return 0;
}
