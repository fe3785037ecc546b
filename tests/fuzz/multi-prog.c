/* The file of `srun --multi-prog`. */

#include "cli/slurm/multi-prog.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_string(data, size);
    for (uint64_t rank = 0; rank < 4; rank++) {
        _cleanup_buffer_ Buffer words = {0};
        Error error = {0};
        if (multi_prog_command(text, rank, &words, &error) < 0)
            assert(*error.message);
        else
            assert(words.size > 0 && words.data[words.size - 1] == '\0');
    }
    return 0;
}
