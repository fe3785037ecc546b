/* Builds the command, the environment and the streams of an attempt. */
#pragma once

#include "daemon/exec/executor.h"
#include "daemon/files/user-folder.h"

/* A Launch, and the strings that it points to. */
typedef struct LaunchPlan {
    Launch launch;
    Buffer cwd, input, outputs[2];
    Inheritance inheritance;
    char *result_path, *spares[2];
    bool has_logs, has_inputs, takes_spares;
} LaunchPlan;

/* The attempt's inputs must be staged. `folder` is $CGSCHED_DIR, or NULL. The executor decides the
 * variables for GPUs. */
void launch_plan_init(LaunchPlan *plan, const Core *core, const Attempt *attempt, const Area *area,
                      const char *folder);
void launch_plan_add_spares(LaunchPlan *plan, const Area *area, FileKey key);
void launch_plan_clear(LaunchPlan *plan);
