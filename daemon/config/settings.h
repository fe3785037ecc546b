/* The settings file. It is read when the daemon starts, and by `cgsched reload`. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/model/rules.h"
#include "protocol/dict.h"

typedef struct GpuSettings {
    char *name;
    Buffer devices; /* a list of paths */
    char *uuid;     /* or NULL */
    uint64_t memory;
} GpuSettings;

typedef struct ResourceSettings {
    char *name;
    uint64_t total;
} ResourceSettings;

/* What one user's running tasks may hold at once, and how much they may queue; 0 is no cap. */
typedef struct UserSettings {
    uid_t uid;
    uint64_t cpus, memory, gpus;
    uint64_t queued, connections;
    uint64_t disk, daemon_memory; /* UINT64_MAX to let them be chosen; see quotas.h */
    uint64_t weight; /* 0 if its own section gives none, as their groups' then come first */
} UserSettings;

typedef enum Hook {
    HOOK_PRE_KILL,
    HOOK_POST_KILL,
    HOOK_ON_END,
    HOOK_COUNT,
} Hook;

/* Shares are thousandths and sizes are bytes. */
typedef struct Settings {
    uint64_t cpus, memory;   /* of the pool; 0 for what the machine has */
    uint64_t memory_reserve; /* kept from tasks if `memory` is 0; UINT64_MAX to let it be chosen */
    uint64_t default_memory, default_pids;
    bool default_memory_is_auto;
    usec_t default_time, default_grace;
    usec_t send_ahead;  /* only tasks this short get prefetched starts; 0 for none */
    bool strict;        /* refuse a limit that the kernel cannot hold */
    bool discover_gpus; /* when no [gpu.NAME] is given */
    gid_t admin_group;  /* (gid_t)-1 for none */
    char *data;         /* the data folder, or NULL */

    bool gpu_uuids; /* CUDA_VISIBLE_DEVICES has UUIDs */
    /* Outside use of so much memory, or of a higher percentage, keeps tasks off a GPU. */
    uint64_t gpu_outside_memory, gpu_outside_load;
    usec_t gpu_idle_limit; /* or 0 */

    uint64_t result_quota; /* 0 for none, as in the next three */
    uint64_t log_size;
    usec_t keep_history, keep_logs;
    uint64_t history_cache;

    char *hooks[HOOK_COUNT]; /* shell lines, or NULL */
    usec_t hook_timeout;

    bool slurm;              /* tasks may be sent to Slurm */
    uint64_t slurm_max_jobs; /* handed to Slurm at once */
    usec_t slurm_poll;       /* the longest wait between status queries */

    Rules rules; /* `shared` is not set, and `half_life` is USEC_INFINITY to let it be chosen */
    UserSettings every_user;
    VECTOR(UserSettings) users; /* each complete: what it leaves out comes from every_user */
    VECTOR(GpuSettings) gpus;
    VECTOR(ResourceSettings) resources;

    Buffer
        warnings; /* a list of the faults in the file that do not keep the daemon from starting */
} Settings;

/* A missing file gives the defaults. Clear the settings after a failure too. */
int settings_load(Settings *settings, const char *path, Error *error);
void settings_clear(Settings *settings);

const UserSettings *settings_for_user(const Settings *settings, uid_t uid);
