/* What a run does with its GPUs: holds it to its share of their memory, adds up the samples, and
 * ends it if it leaves them idle for too long. */
#pragma once

#include "daemon/exec/local/state.h"

/* The weakest way in which a share of any of the GPUs is held. */
Enforcement gpu_use_enforcement(const Local *local);
/* Adds to a list a warning if nothing will hold the spec's share. With `strict`, sampling does not
 * count. */
void gpu_use_list_gaps(const Local *local, const Spec *spec, Buffer *gaps);

/* For a new cgroup, and for one that an earlier daemon made. */
int gpu_use_set_limit(Run *run);
void gpu_use_adopt(Run *run);

void gpu_use_apply_sample(Local *local, const GpuSample *sample);
/* Adds its last sample of the GPUs to its series. Call it at each of its other samples. */
void gpu_use_extend_series(Run *run, usec_t age);

/* Add keys for the task's record. The second also says if it ended for lack of GPU memory. */
void gpu_use_describe(const Run *run, Dict *detail);
void gpu_use_describe_end(const Run *run, Ending *ending, Dict *detail, Buffer *message);
