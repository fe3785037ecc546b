/* The variables that tell each vendor's runtime which GPUs to use. */
#pragma once

#include "daemon/gpu/gpu.h"

/* These implement gpus_own_variable() and gpus_add_environment(); see gpus.h. */
bool environment_decides(const char *assignment);
void environment_add(const Gpus *gpus, uint64_t mask, uint64_t named, bool confined, Buffer *list);
