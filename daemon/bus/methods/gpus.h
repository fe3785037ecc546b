/* The GPUs, as the Resources method reports them. */
#pragma once

#include "daemon/bus/call.h"

/* Adds "gpus", and "gpu_fault" and "gpu_fix" if discovery has failed. */
void gpus_describe(const Call *call, Dict *reply);
