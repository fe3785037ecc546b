/* The size of the resource pool: what the machine has, unless the settings or `cgsched start`
 * override it. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/core/core.h"

typedef struct Capacity {
    Machine configured;   /* before any override */
    VECTOR(char *) names; /* of the counted resources */
} Capacity;

/* Takes the counted resources from the settings. Those that `in_use` has keep their positions, even
 * if there are now none of them. Start from a zeroed capacity. */
int capacity_configure(Capacity *capacity, const Machine *in_use, const Settings *settings,
                       Error *error);
/* `uuid` is not copied. */
void capacity_add_gpu(Capacity *capacity, Gpu gpu);
/* `cpus` and `memory` are what the machine has. */
void capacity_measured(Capacity *capacity, const Settings *settings, uint64_t cpus,
                       uint64_t memory);
void capacity_clear(Capacity *capacity);

/* Adds `changes` (normalized "cpus", "mem" and "resource") to the core's overrides, and resizes its
 * pool by them. */
int capacity_override(Capacity *capacity, Core *core, const Dict *changes, Error *error);
