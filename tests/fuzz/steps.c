/* The file of `cgsched apply`. */

#include "cli/args/steps.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_file_ FuzzFile file = fuzz_file(data, size);
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    Error error = {0};
    assert(request_add_steps(request, (InputFile){file.path, NULL}, &error) >= 0 || *error.message);
    return 0;
}
