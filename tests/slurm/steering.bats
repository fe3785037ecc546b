#!/usr/bin/env bats
# Cancelling, pausing and signalling tasks on Slurm.
# shellcheck disable=SC2016

load helpers

@test "cancel takes pending jobs first, and gives Slurm's ids" {
    spy scancel
    submit --array 1-20 --shell "$STAY"
    wait_for_file pid1
    wait_for_file pid2

    cgsched cancel --json --all >table
    is_gone "$(<pid1)"
    is_gone "$(<pid2)"
    slurm_is_empty
    equal "$(echo pid*)" 'pid1 pid2'
    contains "$(head -n 1 "$CALLS")" --state=PENDING
    equal "$(calls scancel)" 2
    equal "$(jq -r '.[] | select(.killed) | .slurm_job_id' table | sort -u | grep -c _)" 20
    equal "$(outcome 1), $(outcome 20)" 'cancelled cancel, cancelled cancel'
}

@test "cancel ends one task of an array, with SIGTERM first, and shows its job" {
    submit --array 1-2 --shell 'trap "echo bye; exit" TERM; echo $$ >pid{}; timeout 999 sleep 999 &
        while :; do sleep 0.1; done'
    wait_for_file pid1
    wait_for_file pid2
    wait_until eval '[[ $(pgrep -cx timeout) == 2 ]]'
    run -0 cgsched cancel 2
    contains "$output" "$(field 2 slurm_job_id)"
    equal "$(cgsched logs 2)" bye
    equal "$(slurm_field 2 State)" CANCELLED
    is_alive "$(<pid1)"
    equal "$(pgrep -cx timeout)" 1
}

@test "a task that ignores SIGTERM dies after its grace, or at once with --force" {
    submit --array 1-2 --shell "trap '' TERM; $STAY"
    wait_for_file pid1
    wait_for_file pid2
    cgsched cancel --grace 1s 1
    is_gone "$(<pid1)"
    cgsched cancel --force 2
    is_gone "$(<pid2)"
}

@test "a grace longer than Slurm's is kept" {
    submit --shell 'trap "echo term >got" TERM; echo $$ >pid1; while :; do sleep 0.1; done'
    wait_for_state 1 running
    wait_for_file pid1
    cgsched cancel --no-wait --grace 1h 1
    wait_for_file got
    equal "$(slurm_field 1 State)" RUNNING
    cgsched cancel --force 1
    is_gone "$(<pid1)"
}

@test "a failing scancel is tried three times, 2 s apart" {
    spy scancel "[ \$(grep -c ^scancel '$CALLS') -ge 3 ] || { echo 'scancel: error: no' >&2; exit 1; }; exec \$real \"\$@\""
    submit --shell "$STAY"
    wait_for_state 1 running
    cgsched cancel 1
    equal "$(calls scancel)" 3
    mapfile -t times < <(cut -d' ' -f2 "$CALLS")
    ((times[1] - times[0] >= 2000))
    ((times[2] - times[1] >= 2000))
}

@test "when scancel never works, cancel says so and the task is not reported dead" {
    spy scancel 'echo "scancel: error: Access denied" >&2; exit 1'
    submit --shell "$STAY"
    wait_for_state 1 running
    run -1 cgsched cancel --force --json 1
    contains "$output" '"killed": false'
    called scancel 3
    equal "$(field 1 state)" cancelling
    contains "$(field 1 message)" 'Access denied'

    spy scancel
    cgsched cancel --force 1
    is_gone "$(<pid1)"
}

@test "a soft cancel lets a running job finish, and keeps a pending one from starting" {
    submit --node n1 --array 1-2 --shell 'until [ -e go ]; do sleep 0.1; done; touch ran{}'
    wait_for_state 1 running
    cgsched cancel --soft 1 2
    wait_for_state 2 cancelled
    touch go
    wait_for_state 1 cancelled
    equal "$(echo ran*)" ran1
}

@test "a cancel while sbatch runs reaches the job" {
    spy sbatch "until [ -e '$PWD/go' ]; do sleep 0.1; done; exec \$real \"\$@\""
    submit --shell "$STAY"
    wait_until called sbatch 1
    cgsched cancel --no-wait 1
    touch go
    wait_for_state 1 cancelled
    equal "$(slurm_field 1 State)" CANCELLED
}

@test "jobs that are cancelled behind our back end as cancelled" {
    submit --array 1-4 --retries 2 --shell "$STAY"
    wait_for_state 1 running
    wait_for_state 2 running
    scancel "$(field 1 slurm_job_id | cut -d_ -f1)"
    run -1 cgsched wait --all
    equal "$(cgsched list --json --state cancelled | jq length)" 4
    contains "$(field 1 message)" 'cancelled in Slurm'
}

@test "pause holds a pending job and stops a running one; signals arrive" {
    # Not a loop of sleeps: a shell that is stopped within vfork() does not show as stopped.
    submit --node n1 --array 1-2 --shell \
        'trap "echo usr1 >got; exit 0" USR1; [ {} = 2 ] || { sleep 999 & echo $$ >pid1; wait; }'
    wait_for_state 1 running
    wait_for_file pid1
    cgsched pause 1 2
    wait_until grep -q '^State:.T' "/proc/$(<pid1)/status"
    wait_until slurm_field_is 2 Reason JobHeldUser

    crash_daemon
    cgsched resume 1 2
    wait_for_state 1 running
    cgsched signal -s USR1 1
    wait_for_file got
    cgsched wait 1 2
}

@test "a signal that ends a task is its reason" {
    submit --array 1-2 --shell "$STAY"
    wait_for_state 1 running
    wait_for_state 2 running
    cgsched signal -s INT 1
    cgsched signal -s KILL 2
    run -1 cgsched wait 1 2
    equal "$(outcome 1) $(field 1 signal), $(outcome 2) $(field 2 signal)" \
        'failed signal 2, failed signal 9'
}

@test "signal --main spares the workers, and can be repeated" {
    submit --shell 'trap "echo usr1 >>got" USR1; sleep 999 & echo $! >worker; until wait; do :; done'
    wait_for_state 1 running
    wait_for_file worker
    cgsched signal --main -s USR1 1
    wait_for_file got
    cgsched signal --main -s USR1 1
    wait_until has_lines got 2
    is_alive "$(<worker)"

    cgsched signal --main -s KILL 1
    run -1 cgsched wait 1
    equal "$(outcome 1) $(field 1 signal) $(field 1 'killed[0]')" 'failed signal 9 sleep'
    equal "$(xargs <got)" 'usr1 usr1'
}

@test "a signal reaches a job whose start is not known yet, but is not kept for a pending one" {
    spy squeue "until [ -e '$PWD/answer' ]; do sleep 0.1; done; exec \$real \"\$@\""
    submit --node n1 --array 1-2 --shell '[ {} = 2 ] && exec sleep 2
        trap "touch got" USR1; echo >trapped; until [ -e go ]; do sleep 0.1; done'
    wait_for_file trapped
    wait_until in_slurm 2
    equal "$(field 1 state)" ready
    cgsched signal --main -s USR1 1 2
    touch answer
    wait_until test -e got
    wait_until called squeue $(($(calls squeue) + 2))
    touch go
    cgsched wait 1 2
}

@test "a task that handles a signal and exits 0 is done" {
    submit --array 15,35 --shell "trap 'exit 0' {}; $(await_trap 'ready$CGSCHED_TASK_ID')"
    wait_for_state 1 running
    wait_for_state 2 running
    wait_for_file ready1
    wait_for_file ready2
    cgsched signal -s 15 1
    cgsched signal -s 35 2
    cgsched wait 1 2
}

@test "set is refused for what Slurm already has" {
    submit --sbatch=--hold true
    wait_until in_slurm 1
    for flag in --cpus=2 --mem=1G --time=1h --gpus=1 --linger=1m --begin=+1h --priority=5; do
        run ! cgsched set "$flag" 1
        contains "$output" 'cancel --requeue --hold 1'
    done
}

@test "cancel --requeue submits it again" {
    submit --shell 'test "$CGSCHED_ATTEMPT" = 2 || exec sleep 999'
    wait_for_state 1 running
    first=$(field 1 slurm_job_id)
    cgsched cancel --requeue 1
    cgsched wait 1
    (($(field 1 slurm_job_id) > first))
}
