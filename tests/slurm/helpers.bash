# What the tests of --on slurm share. Run one file with: tests/slurm/cluster bats FILE

load ../e2e/helpers

CLUSTER=$SOURCE_ROOT/tests/slurm/cluster

setup() {
    [[ -n ${CLUSTER_DIR:-} ]] || {
        echo "these tests need a private cluster: make test-slurm" >&2
        return 1
    }
    scheduler_setup
    settings '[general]' 'slurm-poll = 2s'
    CALLS=$BATS_TEST_TMPDIR/calls
    mkdir "$BATS_TEST_TMPDIR/bin"
    PATH=$BATS_TEST_TMPDIR/bin:$PATH
    touch "$CALLS"
}

teardown() {
    rm -f "$BATS_TEST_TMPDIR"/bin/*
    [[ -z ${CLUSTER_CHANGED:-} ]] || restart_controller
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || { squeue --states=all && cgsched list --all; } || true
    scheduler_teardown && wait_until slurm_is_empty
}

# submit ARG...: to Slurm.
submit() {
    cgsched submit --on slurm "$@"
}

# restart_controller [LINE...]: with these added to its settings, until the test ends.
# shellcheck disable=SC2120
restart_controller() {
    stop_controller
    "$CLUSTER" --start "$@"
}

stop_controller() {
    CLUSTER_CHANGED=1
    "$CLUSTER" --stop
}

# spy COMMAND [LINE]: notes each call in $CALLS, then runs the shell line, or else the real command.
# The line finds that in $real.
spy() {
    cat >"$BATS_TEST_TMPDIR/bin/$1" <<EOF
#!/bin/sh
real=/usr/bin/$1
echo "$1 \$(date +%s%3N) \$*" >>'$CALLS'
${2:-exec \$real \"\$@\"}
EOF
    chmod +x "$BATS_TEST_TMPDIR/bin/$1"
}

# calls COMMAND: how many a spy has seen.
calls() {
    grep -c "^$1 " "$CALLS" || true
}

# called COMMAND N: at least so many times.
called() {
    (($(calls "$1") >= $2))
}

slurm_is_empty() {
    [[ -z $(/usr/bin/squeue --noheader) ]]
}

# in_slurm ID: Slurm has the task.
in_slurm() {
    [[ $(field "$1" slurm_job_id) != null ]]
}

# slurm_field ID FORMAT: what squeue says of the task's job.
slurm_field() {
    /usr/bin/squeue --noheader --states=all --jobs="$(field "$1" slurm_job_id)" --Format="$2:"
}

# slurm_field_is ID FORMAT VALUE
slurm_field_is() {
    [[ $(slurm_field "$1" "$2") == "$3" ]]
}

# says ID PART: its message has it.
says() {
    [[ $(field "$1" message) == *"$2"* ]]
}

# A task's command that writes its pid to a file, and stays.
# shellcheck disable=SC2016,SC2034
STAY='echo $$ >"pid$CGSCHED_TASK_ID"; exec sleep 999'

# has_lines FILE N
has_lines() {
    (($(wc -l <"$1") == $2))
}

# forget_jobs [LINE...]: restarts the controller without its memory of jobs.
# shellcheck disable=SC2120
forget_jobs() {
    stop_controller
    rm "$CLUSTER_DIR"/state/job_state*
    "$CLUSTER" --start "$@"
}
