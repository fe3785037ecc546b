#include "daemon/exec/executor.h"

#include "base/alloc.h"

Executor *executor_new(Runner *runner, const ExecutorOps *ops) {
    Executor *executor = xnew(Executor);
    *executor = (Executor){ops, runner};
    return executor;
}

void executor_free(Executor *executor) {
    free(executor);
}

void executor_explain_killed(StringList names, Buffer *message) {
    buffer_puts(message, "killed what it left running: ");
    STRING_LIST_FOREACH (name, names)
        buffer_printf(message, "%s%s", name == names.data ? "" : ", ", name);
    buffer_puts(message, " (--linger gives more time)");
}
