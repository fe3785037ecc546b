/* What /proc tells of the processes that use GPUs. Without root it shows only one user's open
 * files. */
#pragma once

#include "daemon/gpu/drm-client.h"

/* Lists, in the readings of the GPUs that NVML does not cover, the processes that have their nodes
 * open. `clients` has the counters of the last call, and gets those of this one. */
void processes_find_holders(const GpuList *gpus, DrmClients *clients, GpuReading *readings);

/* Fills in its task, or else its name and user. `may_only_draw` says that it has not been shown to
 * compute. Returns false if it has ended, or is in another pid namespace. */
bool process_identify(GpuProcess *process, const Proctrack *proctrack, bool may_only_draw);
