/* Builds the command, the environment and the streams of an attempt. */
#pragma once

#include "daemon/exec/executor.h"
#include "daemon/files/user-folder.h"

/* A StartRequest, and the strings that it points to. */
typedef struct StartPlan {
    StartRequest start_request;
    Buffer cwd, input, outputs[2];
    Inheritance inheritance;
    char *result_path, *script_path, *spares[2];
    bool has_logs, has_inputs, takes_spares;
} StartPlan;

/* The attempt's inputs must be staged. `folder` is $CGSCHED_DIR, or NULL. The executor decides the
 * variables for GPUs. */
void start_plan_init(StartPlan *plan, const Core *core, const Attempt *attempt,
                     const UserFolder *user_folder, const char *folder);
/* Turns the plan into that of a further command, as the request of an Exec describes it. It borrows
 * from the request. */
void start_plan_for_exec(StartPlan *plan, const Dict *request);
/* Offers the logs of the attempt `key` for reuse, which is cheaper than making two files. */
void start_plan_add_spares(StartPlan *plan, const UserFolder *user_folder, FileKey key);
void start_plan_clear(StartPlan *plan);

/* Adds variables to a list. Each replaces any other of its name; of several, the last counts. */
void environment_override(Buffer *list, StringList overrides);
