#!/usr/bin/env bats
# The cluster's own limits: on arrays, on the queue, and on time.
# shellcheck disable=SC2016

load helpers

@test "a task that Slurm ends at its time limit has timed out, even if it exits 0" {
    submit --time 1h --shell "trap 'exit 0' TERM; $(await_trap began)"
    wait_for_state 1 running
    wait_for_file began
    # Slurm counts in minutes, and looks every 30 seconds.
    scontrol update "JobId=$(field 1 slurm_job_id)" EndTime=now+1
    run -1 cgsched wait 1
    equal "$(outcome 1)" 'failed timeout'
}

@test "a sweep is split to fit MaxArraySize" {
    restart_controller MaxArraySize=3
    spy sbatch
    submit --array 100-106 --shell 'echo {} >"$CGSCHED_RESULT"'
    equal "$(cgsched fetch 1-7 | xargs)" '100 101 102 103 104 105 106'
    equal "$(calls sbatch) $(grep -c -e --array=0-2 "$CALLS")" '3 2'
}

@test "a sweep larger than Slurm's queue waits for room" {
    forget_jobs MaxJobCount=6 MinJobAge=2
    submit --array 1-12 --shell 'until [ -e go ]; do sleep 0.1; done; echo {} >>runs'
    wait_until says 12 "waits for room in Slurm's queue"
    wait_for_state 1 running
    touch go
    restart_controller
    cgsched wait 1-12
    equal "$(sort -n runs | xargs)" "$(seq 12 | xargs)"
}

# A real limit of this kind needs the accounting database.
@test "a sweep is fed through a user's submit limit" {
    spy sbatch 'last=$(echo "$*" | sed -n "s/.*--array=0-//p")
        [ $(($(/usr/bin/squeue -hr | wc -l) + ${last:-0})) -lt 3 ] && exec $real "$@"
        echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1'
    submit --array 1-6 --shell 'until [ -e go ]; do sleep 0.1; done; echo {} >>runs'
    wait_until in_slurm 3
    wait_until says 6 QOSMaxSubmitJobPerUserLimit
    touch go
    cgsched wait 1-6
    equal "$(sort runs | xargs)" '1 2 3 4 5 6'
}

# The error message is that of Slurm 25.05.
@test "a submit that is turned away by a rate limit is tried again" {
    spy sbatch "[ \$(grep -c ^sbatch '$CALLS') -ge 2 ] && exec \$real \"\$@\"
        echo 'sbatch: error: Batch job submission failed: Rate limit exceeded, please retry later' >&2; exit 1"
    submit true
    cgsched wait 1
    equal "$(calls sbatch) $(field 1 attempt)" '2 1'
}
