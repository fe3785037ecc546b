#!/usr/bin/env bats
# Who starts next: order, reservation and backfill for one user; fair share and caps for two.
# shellcheck disable=SC2016,SC2154

load helpers
load steering
load users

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

@test "past use counts, also after a restart" {
    share 'cpus = 1'
    gated_as "$ANN"
    started 1
    has_used() { cgsched shares --json | jq -e ".users[0].past_share > $1"; }
    wait_until has_used 1.3e-6
    release 1
    as "$BOB" run --cpus 0.01 true # uses less than Ann did, even if it is slow
    cgsched drain
    cgsched stop
    cgschedd --shared --dir "$CGSCHED_DIR" --background 3>&-
    equal "$(cgsched shares --json | jq -c '[.half_life, .users[].uid]')" "[604800,$BOB,$ANN]"

    # Ann was served longer ago and asks first, so without the past she would start first.
    gated_as "$ANN"
    gated_as "$BOB"
    cgsched undrain
    wait_for_states "done done ready running"
}

@test "a weight of a user or group buys a larger share" {
    share 'cpus = 6' 'half-life = 0' "[user.$ANN]" 'weight = 3' "[group.$LAB]" 'weight = 2'
    cgsched drain
    gated_as "$ANN" --array 1-6
    in_lab "$BOB" submit --array 1-6 --shell "$GATE"
    gated_as 60003 --array 1-6
    cgsched undrain
    holds() { [[ $(each 'select(.state == "running") | .uid') == "$1" ]]; }
    wait_until holds "$ANN $ANN $ANN $BOB $BOB 60003"
    contains "$(cgsched shares | xargs)" "$ANN 3 50%"
}

@test "a group's members share its cap, and dropping the group does not escape it" {
    share 'cpus = 4' "[group.$LAB]" 'cpus = 2'
    in_lab "$ANN" submit --shell "$GATE"
    in_lab "$BOB" submit --array 1-2 --shell "$GATE"
    gated_as "$ANN"
    gated_as 60003
    wait_for_states "running running ready ready running"
    says 4 "group '$LAB' is at its cap of 2 CPUs"
    run -2 in_lab "$BOB" submit -c 3 true
    contains "$output" "the cap of group '$LAB' is 2 CPUs"
    run -2 in_lab "$BOB" submit -c 0 true
    contains "$output" "--cpus 0 would escape"
}

@test "a waiting task has an expected start, or is told what it depends on" {
    settings 'cpus = 1'
    gated --time 1h
    started 1
    gated --time 2h
    gated --after 2 --time 30m
    gated
    gated
    hours() { cgsched show --json "$1" | jq "(.expected_start - $(field 1 started_at)) / 360 | round / 10"; }
    equal "$(hours 2) $(hours 4)" "1 3"
    contains "$(cgsched show 2)" "to start by "
    equal "$(field 5 expected_start) $(field 5 expected_after)" "null 4"
    contains "$(cgsched show 5)" "task 4 has no known end"
    cgsched cancel 4-5
    equal "$(hours 3)" 3
}

@test "a task that cannot fit beside a paused one names it" {
    settings 'cpus = 2'
    gated
    started 1
    cgsched pause 1
    gated -c 2
    says 2 "task 1, which is paused, is in its way with 1 CPU"
}
