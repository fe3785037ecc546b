#!/usr/bin/env bats
# A task is done only if its command exited 0 and Slurm did not end its job.
# shellcheck disable=SC2016

load helpers

# Exits 0 when it is told to stop.
MEEK="trap 'exit 0' TERM; $(await_trap pid)"

@test "a job that is killed before it records its end has failed, and its dependent does not run" {
    submit --shell 'until [ -s "$CGSCHED_DIR"/data/0/slurm/*.start ]; do sleep 0.02; done; kill -s KILL 0'
    cgsched submit --after 1 touch ran
    run -1 cgsched wait 1 2
    equal "$(outcome 1) $(field 1 signal) $(slurm_field 1 State)" 'failed signal 9 FAILED'
    [[ ! -e ran ]]
}

@test "a job that cannot record its end is lost, though Slurm calls it COMPLETED" {
    submit --shell 'for file in "$CGSCHED_DIR"/data/0/slurm/*.start; do ln -s /dev/full "${file%.*}.end"; done'
    run -1 cgsched wait 1
    equal "$(outcome 1) $(slurm_field 1 State)" 'failed lost COMPLETED'
    contains "$(field 1 message)" 'is that disk full?'
}

# While the slurmstepd above the batch script is stopped, no signal reaches the job and the
# controller does not hear of its end.
@test "a task that exits 0 in a job that Slurm cancels is cancelled, though it saw no signal" {
    submit --shell 'ps -o ppid= $(ps -o pgid= $$) >parent; until [ -e go ]; do sleep 0.1; done'
    wait_for_file parent
    wait_until in_slurm 1
    read -r stepd <parent
    kill -STOP "$stepd"
    touch go
    wait_until grep -rqs ' exit 0 ' "$CGSCHED_DIR/data/0/slurm"
    scancel "$(field 1 slurm_job_id)"
    kill -CONT "$stepd"
    run -1 cgsched wait 1
    equal "$(outcome 1)" 'cancelled cancel'
}

@test "a task that exits 0 on an outside scancel is not done, also once Slurm has forgotten that" {
    submit --shell "$MEEK"
    wait_for_state 1 running
    wait_for_file pid
    job=$(field 1 slurm_job_id)
    crash_daemon
    scancel "$job"
    wait_until slurm_is_empty
    grep -rq ' exit 0 ' "$CGSCHED_DIR/data/0/slurm"
    forget_jobs
    run -1 cgsched wait 1
    equal "$(outcome 1)" 'failed lost'
}

@test "a task that exits 0 when Slurm requeues its job is lost, and is not run twice" {
    submit --shell "echo ran >>runs; $MEEK"
    wait_for_state 1 running
    wait_for_file pid
    job=$(field 1 slurm_job_id)
    scontrol update "JobId=$job" Requeue=1
    scontrol requeue "$job"
    wait_until says 1 'requeued in Slurm'
    # A requeued job would wait two minutes, and for its old credential to be revoked.
    wait_until second_is_over $((EPOCHSECONDS + 1))
    scontrol update "JobId=$job" StartTime=now
    run -1 cgsched wait 1
    equal "$(outcome 1) $(<runs)" 'failed lost ran'
}

second_is_over() {
    ((EPOCHSECONDS > $1))
}

@test "while squeue fails, no end is concluded from the records alone" {
    spy squeue "[ -e '$PWD/well' ] && exec \$real \"\$@\"; echo 'squeue: error: out of order' >&2; exit 1"
    submit true
    wait_until grep -rqs ' exit 0 ' "$CGSCHED_DIR/data/0/slurm"
    wait_until called squeue $(($(calls squeue) + 2))
    equal "$(field 1 state)" ready
    says 1 'out of order'
    touch well
    cgsched wait 1
}

@test "a job with --reads and --writes is sent only if it is outdated, and must make its output" {
    echo one >in
    submit --reads in --writes out cp in out
    cgsched wait 1
    submit --reads in --writes out cp in out
    submit --writes none true
    run -1 cgsched wait 2 3
    equal "$(field 2 up_to_date) $(field 2 slurm_job_id), $(outcome 3)" '1 null, failed output'
}
