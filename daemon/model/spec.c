#include "daemon/model/spec.h"

const ExecutorTraits executor_traits[EXECUTOR_KIND_COUNT] = {
    [EXECUTOR_LOCAL] = {"command", "local", .runs_command = true},
    [EXECUTOR_REMOTE] = {"command", "slurm", .runs_command = true, .is_remote = true},
    [EXECUTOR_ACTOR] = {"call", "local"},
    [EXECUTOR_STORED] = {"file", "local"},
};
