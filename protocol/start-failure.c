#include "protocol/start-failure.h"

#include <errno.h>
#include <string.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

int start_failure_explain(StartStep step, int cause, const char *subject, Buffer *message) {
    static const char *const steps[STEP_COUNT] = {
        [STEP_CGROUP] = "set up its cgroup",
        [STEP_FORK] = "make its process",
        [STEP_AFFINITY] = "keep it to its cores",
        [STEP_USER] = "become its user",
        [STEP_FOLDER] = "enter its folder",
        [STEP_OPEN] = "open",
        [STEP_OPEN_LOG] = "open its log",
        [STEP_TERMINAL] = "take its terminal",
        [STEP_SCRIPT] = "write its script to",
        [STEP_EXEC] = "run",
        [STEP_INHERIT] = "give it the descriptors and limits of its submitter",
    };
    const char *action = step < STEP_COUNT ? steps[step] : NULL;
    bool exec = step == STEP_EXEC, missing = cause == ENOENT || cause == ENOTDIR;

    buffer_printf(message, "cannot %s", action ?: "prepare its process");
    if (exec || *subject)
        buffer_printf(message, " '%s'", subject);
    buffer_printf(message, ": %s",
                  exec && missing && !strchr(subject, '/') ? "not found in the task's PATH"
                                                           : strerror(cause));
    if (!exec)
        return 0;
    return missing ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
