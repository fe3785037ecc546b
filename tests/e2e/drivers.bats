#!/usr/bin/env bats
# What the death of a driver cancels, and what it leaves. run.bats has the ordinary ends.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

setup() {
    scheduler_setup
    settings 'cpus = 8'
}

# scoped SCRIPT: runs it under `scope`, whose pid is $DRIVER; the script then stays until released.
scoped() {
    background cgsched scope -- sh -c "$1; echo \$\$ >script; $GATE"
    DRIVER=$!
    wait_for_file script
}

teardown() {
    [[ ! -s script ]] || { release "" && wait_until is_gone "$(<script)"; }
    scheduler_teardown
}

@test "a killed scope takes its unfinished tasks and their children, and no others" {
    gated
    scoped 'cgsched run true; cgsched submit --hold true; cgsched submit --detach sleep 999
        cgsched submit --shell "cgsched submit sleep 999; sleep 999"'
    wait_for_states "running done paused running running running"
    kill -KILL "$DRIVER"
    wait_for_states "running done cancelled running cancelled cancelled"
}

@test "the child of a task that succeeded outlives the scope" {
    cgsched scope -- cgsched run -- cgsched submit sleep 999
    wait_for_states "done running"
}

@test "a killed C driver takes its tasks" {
    background "$BUILD_DIR/examples/race" 'sleep 999' 'sleep 999'
    wait_for_states "running running"
    kill -KILL "$!"
    wait_for_states "cancelled cancelled"
}

@test "a driver is still watched after the daemon crashed" {
    scoped 'cgsched submit sleep 999'
    crash_daemon
    wait_for_states running
    kill -KILL "$DRIVER"
    wait_for_states cancelled
}

@test "a driver that died while the daemon was down is noticed" {
    scoped 'cgsched submit sleep 999; cgsched submit --hold true'
    cgsched stop
    kill -KILL "$DRIVER"
    wait_until is_gone "$DRIVER"
    wait_for_states "cancelled cancelled"
}

@test "a driver is never signalled, by a cancel or by a halt" {
    scoped 'cgsched submit --array 1-2 sleep 999'
    cgsched cancel --force 1
    cgsched halt
    is_alive "$DRIVER"
    is_alive "$(<script)"
    release ""
    exit_code_is "$DRIVER" 0
}

@test "an inner scope ends alone" {
    scoped 'cgsched submit sleep 999; cgsched scope -- cgsched submit sleep 999'
    wait_for_states "running cancelled"
}

@test "a script that outlives its scope cannot leave a task behind" {
    cgsched scope -- sh -c 'echo "$CGSCHED_DRIVER" >driver'
    CGSCHED_DRIVER=$(<driver) run -2 cgsched submit sleep 999
    equal "$(states)" ""
}
