#!/usr/bin/env bats
# The daemon dies, the controller goes away, and Slurm forgets.
# shellcheck disable=SC2016

load helpers

COUNT='echo "$CGSCHED_TASK_ID" >>runs'

@test "a daemon killed between sbatch and its commit finds the jobs again" {
    spy sbatch "\$real \"\$@\" && kill -KILL $(daemon_pid) && touch '$PWD/killed'"
    submit --array 1-3 --shell "$COUNT"
    wait_until test -e killed
    cgsched wait 1-3
    equal "$(calls sbatch)" 1
    equal "$(sort runs | xargs)" '1 2 3'
    contains "$(field 3 slurm_job_id)" _2
}

@test "a new daemon waits for an sbatch that is still on its way" {
    spy sbatch "until [ -e '$PWD/go' ]; do sleep 0.1; done; exec \$real \"\$@\""
    submit --shell "$COUNT"
    wait_until called sbatch 1
    crash_daemon
    cgsched start
    wait_until pgrep -x flock
    touch go
    cgsched wait 1
    equal "$(calls sbatch) $(<runs)" '1 1'
}

@test "a daemon killed before sbatch did anything submits after all" {
    spy sbatch "[ -e '$PWD/killed' ] && exec \$real \"\$@\"; kill -KILL $(daemon_pid); touch '$PWD/killed'"
    submit --array 1-2 --shell "$COUNT"
    wait_until test -e killed
    cgsched wait 1-2
    equal "$(sort runs | xargs)" '1 2'
}

@test "a job whose sbatch lost its answer is found, and one submitted twice runs once" {
    spy sbatch "cat >'$PWD/script'; for i in 1 2; do \$real \"\$@\" <'$PWD/script' >/dev/null; done
        echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1"
    submit --shell "$COUNT"
    cgsched wait 1
    equal "$(calls sbatch) $(<runs)" '1 1'
}

@test "with the controller down, tasks wait and say why" {
    submit --shell "echo \$\$ >pid; until [ -e end ]; do sleep 0.1; done"
    wait_for_state 1 running
    stop_controller
    submit true
    submit true
    for id in 1 2 3; do
        wait_until says "$id" 'Unable to contact slurm controller'
    done
    equal "$(field 1 state) $(field 2 state)" 'running ready'
    cgsched run true
    cgsched cancel 3

    touch end
    "$CLUSTER" --start
    cgsched wait 1 2
    equal "$(field 3 slurm_job_id)" null
}

@test "exit codes are right after Slurm has forgotten the jobs" {
    submit --array 0,7 --shell 'until [ -e end ]; do sleep 0.1; done; echo {} >"$CGSCHED_RESULT"; exit {}'
    wait_for_state 1 running
    wait_for_state 2 running
    job=$(field 2 slurm_job_id)
    crash_daemon
    touch end
    wait_until slurm_is_empty
    forget_jobs
    equal "$(squeue --noheader --states=all)" ''

    equal "$(cgsched fetch 1)" 0
    run -1 cgsched wait 2
    equal "$(outcome 2) $(field 2 exit_code) $(field 2 slurm_job_id)" "failed exit 7 $job"
    contains "$(field 2 node)" n
}

# The node comes back by itself, when it next registers.
@test "a task whose node fails is lost, and is retried" {
    submit --retries 1 --retry-delay 0 --shell 'test "$CGSCHED_ATTEMPT" = 2 || exec sleep 999'
    wait_for_state 1 running
    scontrol update "NodeName=$(field 1 node)" State=DOWN Reason=test
    cgsched wait 1
    equal "$(field 1 'history[0].reason')" lost
}
