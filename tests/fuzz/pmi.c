/* What the two ranks of a step send to srun's PMI sockets. Each sends half of the input. */

#include "cli/slurm/pmi.h"
#include "base/file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(pmi_clear) Pmi pmi;
    pmi_init(&pmi, 2);
    _cleanup_close_ int first = pmi_connect(&pmi, 0), second = pmi_connect(&pmi, 1);
    size_t half = MIN(size / 2, 4096);
    must(fd_write_all(first, data, half) ?: fd_write_all(second, data + half, half));

    struct pollfd fds[2];
    pmi_prepare(&pmi, fds);
    poll(fds, ELEMENTSOF(fds), 0);
    pmi_pump(&pmi, fds);
    assert(pmi.n_at_barrier < pmi.n_ranks);
    return 0;
}
