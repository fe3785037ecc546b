#!/usr/bin/env bats
# Who starts next: order, reservation and backfill for one user; fair share and caps for two.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

teardown() {
    local failed=0
    scheduler_teardown || failed=1
    [[ -z ${PUBLIC:-} ]] || rm -rf "$PUBLIC"
    return "$failed"
}

# share SETTING...: starts a shared scheduler, in a folder that other users can reach.
share() {
    ((EUID == 0)) || skip "a shared scheduler takes root"
    PUBLIC=$(mktemp -d /tmp/cgsched-test.XXXXXX)
    chmod 1777 "$PUBLIC"
    cp "$(command -v cgsched)" "$PUBLIC/cgsched"
    cd "$PUBLIC" || return
    CGSCHED_DIR=$PUBLIC/scheduler
    settings "$@"
    cgschedd --shared --dir "$CGSCHED_DIR" --background 3>&-
}

# as UID ARG...: runs cgsched as that user.
as() {
    setpriv --reuid "$1" --regid "$1" --clear-groups "$PUBLIC/cgsched" "${@:2}"
}

@test "list names other users, before and after the daemon has looked them up" {
    share
    as 65534 submit --hold true
    as 60000 submit --hold --array 1-9 true
    expected="$(id -nu 65534) 60000"
    users() { cgsched list | awk 'NR == 2 || NR == 3 { print $3 }' | xargs; }
    remembered() {
        [[ $(busctl --address "unix:path=$CGSCHED_DIR/socket" --json=short call org.cgsched.Scheduler1 \
            /org/cgsched/Scheduler1 org.cgsched.Scheduler1 Overview 'a{sv}' 0 |
            jq -r '.data[0].batches.data[].user.data' | xargs) == "$expected" ]]
    }
    equal "$(users)" "$expected"
    wait_until remembered
    equal "$(users)" "$expected"
}

@test "one user's tasks go by priority, then children first, then by id" {
    settings 'cpus = 1'
    note='echo $CGSCHED_TASK_ID >>order'
    cgsched submit --shell "$GATE; cgsched submit --shell '$note'"
    wait_for_state 1 running
    for priority in -1 0 0 5; do cgsched submit --priority "$priority" --shell "$note"; done
    release 1
    cgsched wait 1-5
    equal "$(xargs <order)" "5 6 3 4 2"
}

@test "small tasks do not starve a large one" {
    settings 'cpus = 2'
    gated --array 1-2
    started 1 2
    gated -c 2
    gated --array 1-2
    release 1
    wait_for_states "done running ready ready ready"
    says 4 "held for task 3"
    release 2
    wait_for_states "done done running ready ready"
    release 3
    wait_for_states "done done done running running"
}

@test "only a task whose time limit fits may backfill" {
    settings 'cpus = 2'
    gated --time 1h
    started 1
    gated -c 2
    gated
    gated --time 2h
    gated --time 30m
    wait_for_states "running ready ready ready running"
    release 5 1
    wait_for_states "done running ready ready done"
}

@test "a task that takes nothing the large one lacks is backfilled" {
    settings 'cpus = 4' 'mem = 1G'
    gated --mem 600M
    gated --mem 1G
    gated --mem 100M
    gated
    wait_for_states "running ready ready running"
}

@test "nothing is reserved for a task that waits on a paused one" {
    settings 'cpus = 2'
    gated
    started 1
    gated -c 2
    gated
    equal "$(states)" "running ready ready"
    cgsched pause 1
    wait_for_states "paused ready running"
}

@test "a free slot goes to the user who holds least, whatever the priorities" {
    share 'cpus = 2'
    as 60001 submit --array 1-100000 --priority 100 --shell "$GATE"
    wait_for_state 2 running
    as 60002 submit --array 1-2 --priority -100 --shell "$GATE"
    release 1
    wait_for_state 100001 running
    release 2
    wait_for_state 3 running
    equal "$(each '"\(.id):\(.uid)"' --state running)" "3:60001 100001:60002"
}

@test "users take turns on one CPU" {
    share 'cpus = 1'
    install -m 666 /dev/null order
    cgsched drain
    for user in 60001 60002; do as "$user" submit --array 1-3 --shell 'id -u >>order'; done
    cgsched undrain
    cgsched wait --all --all-users
    equal "$(xargs <order)" "60001 60002 60001 60002 60001 60002"
}

@test "a user at their cap waits, and holds nobody else up" {
    share 'cpus = 4' '[users]' 'cpus = 1' 'queued = 3' '[user.60002]' 'cpus = 2'
    for user in 60001 60002; do as "$user" submit --array 1-3 --shell "$GATE"; done
    wait_for_states "running ready ready running running ready"
    says 2 "cap of 1"
    run -2 as 60001 submit true
    contains "$output" 3
    as 60002 cancel --force --all
    run -2 as 60002 submit -c 3 true
    equal "$(states)" "running ready ready cancelled cancelled cancelled"
}
