/* Builds the command, the environment and the streams of an attempt. */
#pragma once

#include "daemon/exec/executor.h"
#include "daemon/files/user-folder.h"

/* A StartRequest, and the strings that it points to. */
typedef struct StartPlan {
    StartRequest start_request;
    Buffer cwd, input, outputs[2];
    Inheritance inheritance;
    char *result_path, *spares[2];
    bool has_logs, has_inputs, takes_spares;
} StartPlan;

/* The attempt's inputs must be staged. `folder` is $CGSCHED_DIR, or NULL. The executor decides the
 * variables for GPUs. */
void start_plan_init(StartPlan *plan, const Core *core, const Attempt *attempt,
                     const UserFolder *user_folder, const char *folder);
/* Offers the logs of the attempt `key` for reuse, which is cheaper than making two files. */
void start_plan_add_spares(StartPlan *plan, const UserFolder *user_folder, FileKey key);
void start_plan_clear(StartPlan *plan);
