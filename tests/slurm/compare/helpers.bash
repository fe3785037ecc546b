# What the cases share. $SIDE is slurm or cgsched, for the few places where they must differ.

# The cluster's default partition is main, and cgsched's has another name.
export SBATCH_PARTITION=main

# label ID TEXT: the id is replaced by the text in what is compared. Four letters keep tables aligned.
label() {
    printf 's/(^|[^0-9])%s([^0-9]|$)/\\1%s\\2/g\n' "$1" "$2" "$1" "$2" >>../labels
}

# job LABEL ARG...: submits, and sets the variable LABEL to the id.
job() {
    local id
    id=$(sbatch --parsable "${@:2}")
    label "$id" "$1"
    printf -v "$1" %s "$id"
}

# script FILE LINE...: writes a bash script, which is not executable.
script() {
    printf '%s\n' '#!/bin/bash' "${@:2}" >"$1"
}

# try COMMAND...: prints it, its stdout, whether it wrote to stderr, and its exit code.
try() {
    local code=0
    echo "\$ $*"
    "$@" 2>../stderr || code=$?
    cat ../stderr >&2
    echo "exit $code$([[ ! -s ../stderr ]] || echo ', with a message')"
}

# try_all COMMAND...: the same with the text of its stderr.
try_all() {
    try "$@"
    cat ../stderr
}

# show FILE...: prints each with its name.
show() {
    tail -v -n +1 "$@"
}

wait_until() {
    local deadline=$((SECONDS + 200))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "gave up waiting until: $*" >&2 && exit 1; }
        sleep 0.5
    done
}

# queue_says IDS FORMAT TEXT: the distinct rows of squeue are that text.
queue_says() {
    [[ $(squeue -h -t all -j "$1" -o "$2" | sort -u | xargs) == "$3" ]]
}

none_is_queued() {
    [[ -z $(squeue -h -j "$1") ]]
}

# finish ID...: waits until they have ended.
finish() {
    local IFS=,
    wait_until none_is_queued "$*"
}

# accounts_say IDS TEXT: the states that sacct gives, which Slurm learns a little later.
accounts_say() {
    [[ $(sacct -nP -j "$1" -o State | cut -d' ' -f1 | xargs) == "$2" ]]
}

# A script's lines that mark its start, and wait for the file "go".
# shellcheck disable=SC2016,SC2034
STAY='touch "started$SLURM_JOB_ID"; until [ -e go ]; do sleep 0.2; done'
