/* What a process passes on to its children besides its environment, folder and umask: resource
 * limits and priorities. A task takes them from the process that submitted it. */
#pragma once

#include <sys/resource.h>

#include "protocol/dict.h"

#define INHERITED_LIMITS 16 /* RLIMIT_CPU to RLIMIT_RTTIME */

/* It is stored and sent as these bytes, so members may only be appended. */
typedef struct Inheritance {
    struct rlimit limits[INHERITED_LIMITS]; /* by RLIMIT_* */
    int32_t nice;
    int32_t io_priority; /* as ioprio_get() gives it */
} Inheritance;

/* Reads those of a process. -ESRCH unless it runs as `uid`, as its pid may have been reused. */
int inheritance_read(pid_t pid, uid_t uid, Inheritance *ret);
/* Gives them to the calling process, as far as its rights allow. It makes only system calls, so it
 * is safe in the child of a clone(). */
int inheritance_assume(const Inheritance *inheritance);

/* These use the key "inheritance". */
void inheritance_to_dict(const Inheritance *inheritance, Dict *dict);
bool inheritance_from_dict(const Dict *dict, Inheritance *ret);
