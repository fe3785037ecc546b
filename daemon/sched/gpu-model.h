/* Matches the model that a task asks for, as in --gpus a100:2, with the GPUs' names. */
#pragma once

#include "daemon/model/state.h"

#define ANY_GPU_MODEL "any"

/* A mask of the GPUs that are not of this model, which may be NULL for any. */
uint64_t gpus_not_of_model(const Machine *machine, const char *model);
/* Appends the GPUs' distinct names, with commas between them. */
void gpus_list_models(const Machine *machine, Buffer *out);
