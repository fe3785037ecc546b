/* Builds the command, the environment and the streams of an attempt. */
#pragma once

#include "daemon/data/area.h"
#include "daemon/exec/executor.h"

/* A Launch, and the strings that it points to. */
typedef struct LaunchPlan {
    Launch launch;
    Buffer cwd, outputs[2];
    char *result_path;
    bool has_logs, has_inputs;
} LaunchPlan;

/* The attempt's inputs must be staged. `folder` is $CGSCHED_DIR, or NULL. The executor decides the
 * variables for GPUs. */
void launch_plan_init(LaunchPlan *plan, const Core *core, const Attempt *attempt, const Area *area,
                      const char *folder);
void launch_plan_clear(LaunchPlan *plan);
