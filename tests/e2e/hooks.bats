#!/usr/bin/env bats
# The pre-kill, post-kill and on-end hooks.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

# heard FILE FILTER EXPECTED: the filter of each task in all that a hook wrote to the file.
heard() {
    [[ $(jq -sr "add | map($2 | tostring) | join(\" \")" "$1" 2>/dev/null) == "$3" ]]
}

@test "each hook gets the affected tasks as JSON" {
    settings "pre-kill = cat >>'$PWD/pre'" "post-kill = cat >>'$PWD/post'" "on-end = cat >>'$PWD/ends'"
    gated --name '$(touch injected)"'
    cgsched submit --hold true
    cgsched submit --after 1 true
    cgsched run -c 0 true
    started 1
    cgsched cancel 1 2
    heard pre '"\(.id):\(.was):\(.pid)"' "1:running:$(<pid1) 2:paused:null"
    wait_until heard post '"\(.id):\(.state):\(.killed)"' "1:cancelled:true 2:cancelled:true"
    wait_until eval 'jq -se "add | length == 4" ends'
    equal "$(jq -sc 'add | sort_by(.id) | map(.reason)' ends)" '["cancel","cancel","dependency","exit"]'
    equal "$(jq -r '.[0].name' pre)" '$(touch injected)"'
}

@test "the kill waits for pre-kill, and the scheduler does not" {
    settings "pre-kill = cd '$PWD'; echo >begun; until [ -e proceed ]; do sleep 0.02; done" 'hook-timeout = 1h'
    gated
    started 1
    background cgsched cancel --force 1
    wait_for_file begun
    cgsched run -c 0 true
    is_alive "$(<pid1)"
    touch proceed
    exit_code_is "$!" 0
    is_gone "$(<pid1)"
}

@test "a pre-kill that hangs is killed at its time limit, with what it started" {
    settings "pre-kill = sleep 999 & echo \$! >'$PWD/hook'; wait" 'hook-timeout = 500ms'
    gated
    started 1
    equal "$(cancel_rows 1)" "1:running:true"
    wait_until grep -q 'pre-kill hook took too long' "$CGSCHED_DIR/daemon.log"
    [[ ! -s hook ]] || wait_until is_gone "$(<hook)"
}

@test "broken hooks prevent nothing, and are logged" {
    settings 'pre-kill = no-such-program' 'post-kill = kill -KILL $$' \
        'on-end = echo it broke >&2; exit 3' 'hook-timeout = 1h'
    gated
    cgsched submit --hold --array 1-2000 true
    started 1
    equal "$(cgsched cancel --json --all | jq -c '[length, all(.killed)]')" "[2001,true]"
    wait_until grep -q 'pre-kill hook.*no-such-program' "$CGSCHED_DIR/daemon.log"
    wait_until grep -q 'post-kill hook' "$CGSCHED_DIR/daemon.log"
    wait_until grep -q 'on-end hook exited with code 3: it broke' "$CGSCHED_DIR/daemon.log"
}

@test "a long table reaches the hook whole and once" {
    settings "on-end = cat >>'$PWD/ends'"
    cgsched submit --hold --array 1-2500 true
    cgsched cancel --all >/dev/null
    wait_until heard ends .id "$(seq -s ' ' 2500)"
}

@test "a soft cancel runs no kill hook, and a halt runs all three before the daemon exits" {
    settings "pre-kill = cat >>'$PWD/pre'" "post-kill = cat >>'$PWD/post'" "on-end = cat >>'$PWD/ends'"
    gated
    started 1
    cgsched cancel --soft 1
    cgsched halt
    heard pre .was cancelling
    heard post .killed true
    heard ends .state cancelled
}

@test "on-end hears of a task once, after its last attempt, even if it is cleaned at once" {
    settings "on-end = cd '$PWD'; cat >>ends; until [ -e proceed ]; do sleep 0.02; done" 'hook-timeout = 1h'
    cgsched submit --retries 2 --retry-delay 0 false
    wait_for_file ends
    cgsched run true
    cgsched clean 2
    touch proceed
    wait_until heard ends '"\(.id):\(.attempt)"' "1:3 2:1"
}

# ends_behind_a_hook: twenty tasks end while on-end is busy with the first, and are cleaned.
ends_behind_a_hook() {
    settings "on-end = cd '$PWD'; cat >>ends; until [ -e proceed ]; do sleep 0.02; done" 'hook-timeout = 1h'
    cgsched submit --name early true
    wait_for_file ends
    cgsched submit --name late --array 2-20 true
    cgsched wait --all
    cgsched clean 1-20
}

heard_all_twenty() {
    jq -se 'add | unique_by(.id) | map(.id) == [range(1; 21)] and all(.name and .state == "done")' ends
}

@test "ends that are due at a stop reach on-end from the next daemon, and not from a third" {
    ends_behind_a_hook
    cgsched stop
    touch proceed
    cgsched halt
    heard_all_twenty
    rm ends
    cgsched start
    cgsched halt
    [[ ! -e ends ]]
}

@test "ends that are due at a crash reach on-end" {
    ends_behind_a_hook
    crash_daemon
    touch proceed
    cgsched start
    wait_until heard_all_twenty
}

@test "a bulk of ends reaches on-end through a crash, even those that are cleaned first" {
    settings "on-end = cd '$PWD'; cat >>ends; until [ -e proceed ]; do sleep 0.02; done" 'hook-timeout = 1h'
    cgsched submit --hold --array 1-2500 true
    cgsched cancel --all >/dev/null
    cgsched clean 1-2500
    crash_daemon
    touch proceed
    cgsched halt
    jq -se 'add | unique_by(.id) | map(.id) == [range(1; 2501)] and all(.state == "cancelled")' ends
}

@test "the kill hooks of a cancel that a crash cut short are run by the next daemon" {
    settings "pre-kill = cd '$PWD'; cat >>pre; until [ -e proceed ]; do sleep 0.02; done" \
        "post-kill = cat >>'$PWD/post'" 'hook-timeout = 1h'
    gated
    started 1
    cgsched cancel --no-wait 1
    wait_for_file pre
    crash_daemon
    touch proceed
    run -1 cgsched wait 1
    wait_until heard post '"\(.id):\(.was):\(.killed)"' 1:running:true
}
