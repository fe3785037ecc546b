# For tests that put several tasks into chosen states; such a file has `load steering` too.
# shellcheck disable=SC2016,SC2034 # tasks expand their own scripts

# A task's script waits here until `release` names it.
GATE='until [ -e "go$CGSCHED_TASK_ID" ]; do sleep 0.1; done'
# A task's script runs this once its traps are set, to show that it has begun; see `started`.
BEGIN='echo $$ >"pid$CGSCHED_TASK_ID"'

release() {
    local id
    for id; do : >"go$id"; done
}

# The daemon hears of a start some milliseconds late, so wait for its record as well as the task.
started() {
    local id
    for id; do
        wait_for_file "pid$id"
        wait_until has_started "$id"
    done
}

has_started() {
    [[ $(field "$1" started_at) != null ]]
}

# gated [OPTION...]: a task that succeeds once it is released.
gated() {
    cgsched submit "$@" --shell "$BEGIN; $GATE"
}

# stubborn [OPTION...]: the same, but on SIGTERM it only adds a line to the file termID.
stubborn() {
    cgsched submit --grace 1h "$@" --shell 'trap "echo >>term$CGSCHED_TASK_ID" TERM;' "$BEGIN; $GATE"
}

# each FILTER [SELECTION...]: a jq filter of each task's record, on one line.
each() {
    cgsched list --json --all "${@:2}" | jq -r "map($1 | tostring) | join(\" \")"
}

# Each task's state, or its reason where that is more specific.
# shellcheck disable=SC2120 # tests pass a selection
states() {
    each '(if .reason and .reason != "exit" and .reason != "cancel" then .reason else .state end)' "$@"
}

states_are() {
    [[ $(states) == "$1" ]]
}

wait_for_states() {
    wait_until states_are "$1" || equal "$(states)" "$1"
}

# says ID TEXT: its message has that text.
says() {
    [[ $(field "$1" message) == *"$2"* ]]
}

# blocked ID: until it is inside a wait.
blocked() {
    wait_until says "$1" "CPUs given back"
}

# used RESOURCE: how much of cpus or memory is reserved.
used() {
    cgsched resources --json | jq ".$1.used"
}

# cancel_rows ARG...: cancels, and prints "ID:WAS:KILLED" for each row.
cancel_rows() {
    cgsched cancel --json "$@" | jq -r 'map("\(.id):\(.was):\(.killed)") | join(" ")'
    return "${PIPESTATUS[0]}"
}
