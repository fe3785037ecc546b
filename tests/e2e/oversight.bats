#!/usr/bin/env bats
# What administrators do: bookings, and changes to the tasks of others.
# shellcheck disable=SC2016,SC2154

load helpers
load steering
load users

@test "only tasks that end before a maintenance stop start, and the rest after it" {
    settings 'cpus = 4'
    started "$(gated)"
    run -0 --separate-stderr cgsched reserve --from 1h --until 2h --reason 'new driver'
    equal "$output" 1
    contains "$stderr" "may still be when it begins: 1"
    gated
    gated --time 61m
    gated --time 59m
    gated --preemptible
    crash_daemon
    wait_for_states "running ready ready running running"
    says 2 "it has no --time (new driver)"
    contains "$(cgsched reserve)" "the whole machine"
    equal "$(field 3 expected_start | cut -d. -f1)" "$(cgsched reserve --json | jq '.[0].until | floor')"
    cgsched reserve --cancel 1
    wait_for_state 2 running
}

@test "a booking opens and closes by itself, and requeues what is preemptible" {
    started "$(gated --preemptible)"
    cgsched reserve --from 200ms --until 4s
    has_run_again() { [[ $(field 1 'attempt, .state' | xargs) == "2 running" ]]; }
    wait_until has_run_again
    equal "$(cgsched reserve --json)" "[]"
}

@test "a booking is its user's, beyond their cap, and the rest stays everyone's" {
    share 'cpus = 4' '[users]' 'cpus = 2'
    run -2 as "$ANN" reserve --until 1h
    cgsched reserve --until 1h --cpus 3 --for "$ANN"
    gated_as "$BOB" --array 1-2
    gated_as "$ANN" --array 1-4
    wait_for_states "running ready running running running ready"
    as "$ANN" cancel 3-6
    says 2 "booking 1 holds what it needs"
    run -2 cgsched reserve --from 30m --until 2h --cpus 2
    contains "$output" "with booking 1, that is more than the machine's 4 CPUs"
    run -2 cgsched reserve --from 2h --until 1h
    contains "$output" "--until must be later than --from"
}

@test "a task cannot be extended into a booking, or past one that it was let ahead of" {
    share 'cpus = 2'
    started "$(gated_as "$BOB" --time 1h)"
    gated_as "$BOB" -c 2 --time 1m
    started "$(gated_as "$BOB" --time 10m)"
    run -2 as "$BOB" set --time 5h 3
    contains "$output" "let ahead of task 2"
    cgsched reserve --from 2h --until 3h
    run -2 as "$BOB" set --time 5h 1
    contains "$output" "would run into booking 1"
    as "$BOB" set --time 90m 1
}

@test "whoever changes another's task is in its record and in the log" {
    share
    started "$(gated_as "$ANN")"
    cgsched set --all-users --priority 3 1
    cgsched cancel --all-users --message $'it fills\e /tmp' 1
    equal "$(field 1 'audit | map("\(.action) \(.user) \(.keys // [] | join(","))") | join(";")')" \
        "set root priority;cancel root "
    contains "$(as "$ANN" show 1)" 'cancelled by root: it fills\x1b /tmp'
    contains "$(<"$CGSCHED_DIR/daemon.log")" "root: cancel task 1 of $ANN: it fills\\x1b /tmp"
    as "$ANN" submit --hold true
    as "$ANN" cancel 2
    equal "$(field 2 audit)" null
}

@test "the owner cannot undo an administrator's pause, in any way" {
    share
    started "$(gated_as "$ANN")"
    cgsched pause --all-users -m 'too hot' 1
    says 1 "frozen by root: too hot"
    run -2 as "$ANN" resume 1
    contains "$output" "an administrator paused task 1"
    as "$ANN" cancel --soft --requeue 1
    wait_until says 1 held
    as "$ANN" cancel 1
    as "$ANN" retry 1
    equal "$(states)" paused
    cgsched resume --all-users 1
    wait_for_state 1 running
    as "$ANN" pause 1
    as "$ANN" resume 1
}

@test "the owner cannot undo an administrator's limit, or take one away" {
    share
    started "$(gated_as "$ANN" --time 2h)"
    run -2 as "$ANN" set --time 0 1
    contains "$output" "only an administrator can take away the time limit"
    as "$ANN" set --time 3h 1
    cgsched set --all-users --time 1h 1
    run -2 as "$ANN" set --time 3h 1
    contains "$output" "an administrator set the --time of task 1"
    as "$ANN" set --time 30m 1
    as "$ANN" cancel 1
    run -2 as "$ANN" retry --time 3h 1
}

@test "a long grace is cut, and does not keep an administrator waiting" {
    share 'default-grace = 100ms'
    run -0 as "$ANN" submit --grace 30d --shell "trap '' TERM; $BEGIN; $GATE"
    contains "$output" "--grace is cut to 5m"
    started 1
    equal "$(field 1 limits.grace)" 300
    equal "$(cancel_rows --all-users 1)" 1:running:true
}

@test "an owner's pause counts against max-time" {
    share 'max-time = 1h'
    started "$(gated_as "$ANN")"
    as "$ANN" pause 1
    cgsched set --all-users --time 10ms 1
    settings 'max-time = 300ms'
    cgsched reload
    wait_for_states timeout
}

@test "the owner's messages do not push an administrator's entry out, or take its place" {
    share
    as "$ANN" submit --hold true
    cgsched pause --all-users -m 'too hot' 1
    for _ in {1..17}; do as "$ANN" pause -m mine 1; done
    equal "$(field 1 'audit | map(.message) | join(",")')" "too hot,mine,mine,mine,mine"
    says 1 "held by root: too hot"
}

@test "an owner's cancel is not taken for an administrator's earlier one" {
    share
    as "$ANN" submit --hold true
    cgsched cancel --all-users -m 'not today' 1
    as "$ANN" retry --hold 1
    as "$ANN" cancel 1
    equal "$(field 1 message)" cancelled
}

@test "an administrator's --max-running cannot be undone through another task of the submit" {
    share
    as "$ANN" submit --hold --array 1-3 true
    cgsched set --all-users --max-running 1 1
    run -2 as "$ANN" set --max-running 3 2
    contains "$output" "an administrator set the --max-running"
}

@test "the log has one line for each owner, however their tasks alternate" {
    share
    for user in "$ANN" "$BOB" "$ANN" "$BOB"; do as "$user" submit --hold true; done
    cgsched cancel --all-users 1-4
    equal "$(grep -o 'root: cancel.*' "$CGSCHED_DIR/daemon.log")" \
        "root: cancel tasks 1,3 of $ANN"$'\n'"root: cancel tasks 2,4 of $BOB"
}

@test "a booking lets in only the tasks that it has room for, and they are expected at its start" {
    share 'cpus = 8' '[users]' 'cpus = 2'
    cgsched reserve --from 1h --until 2h --cpus 4 --for "$ANN"
    run -2 as "$ANN" submit -c 5 true
    contains "$output" "could never start"
    as "$ANN" submit -c 4 true
    equal "$(field 1 expected_start)" "$(cgsched reserve --json | jq '.[0].begin')"
    run -2 cgsched reserve --from 2020-05-01 --until 1h
    contains "$output" "is in the past"
}

@test "a freeze counts against max-time only if it is for the owner's own task" {
    share 'cpus = 2' '[queue.cold]' 'priority = -1' 'preemptible = freeze'
    started "$(gated_as "$ANN" --queue cold --time 1h)"
    started "$(gated_as "$ANN" --queue cold --time 1h)"
    started "$(gated_as "$BOB")"
    started "$(gated_as "$ANN")"
    # Each ran for less than this before it was frozen: task 2 for Bob, and task 1 for Ann herself.
    limit=$(cgsched list --json --all | jq '((.[3].started_at - .[0].started_at) * 1000 | ceil) + 200')
    settings 'cpus = 2' '[queue.cold]' 'priority = -1' 'preemptible = freeze' "max-time = ${limit}ms"
    cgsched reload
    cgsched set --all-users --time "${limit}ms" 1-2
    wait_for_states "timeout paused running running"
}
