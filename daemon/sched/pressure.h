/* Whether there is memory for one more task that reserves none.
 *
 * Such a task is expected to need as much as the largest of its kind. That must fit, beside what
 * the running ones have and have yet to take, both in the pool and in what the machine has
 * available. While nothing is known of a kind, its tasks start only as many at once as the memory
 * allows at 1 GiB each. */
#pragma once

#include "daemon/model/state.h"

typedef enum MemoryVerdict {
    MEMORY_SUFFICES,
    MEMORY_UNKNOWN_KIND, /* it waits to see what its siblings take */
    MEMORY_POOL_SHORT,
    MEMORY_MACHINE_SHORT,
    MEMORY_STALLING, /* processes wait for memory, and little is available */
} MemoryVerdict;

/* 0 if it is not known. */
uint64_t expected_need(const Profile *profile);
/* Always MEMORY_SUFFICES for a spec that reserves memory, or has not been ready. */
MemoryVerdict memory_verdict(const Core *core, const Spec *spec);
