/* The reports from executors that mean one thing for a command and another for a worker. */

#include "daemon/core/attempt.h"
#include "daemon/exec/execution-call.h"

void runner_report_ended(_unused_ Runner *runner, Attempt *attempt, const Ending *ending) {
    const Outcome *outcome = &ending->outcome;
    if (task_batch(attempt->task)->is_pool)
        execution_end_worker(attempt->run, ending);
    else if (outcome->reason == REASON_EXIT &&
             (outcome->exit_code == 0 || spec_is_call(attempt->task->spec)) &&
             attempt->stop == STOP_NONE && executor_traits[attempt->executor_kind].runs_command)
        execution_seal_and_end(attempt->run, ending);
    else
        execution_end(attempt->run, ending);
}

void runner_report_running(Runner *runner, Attempt *attempt, const Instant *started,
                           const int held[START_HELD]) {
    core_attempt_running(runner->core, attempt, started);
    if (held && task_batch(attempt->task)->is_pool)
        execution_adopt_pipes(attempt->run, held);
}
