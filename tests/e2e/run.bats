#!/usr/bin/env bats
# `run` and `scope` away from a terminal.
# shellcheck disable=SC2016,SC2154

load helpers

@test "run uses the caller's streams" {
    start_quietly
    run -0 --separate-stderr cgsched run -- sh -c 'tr a-z A-Z; echo err >&2' <<<hello
    equal "$output|$stderr" "HELLO|err"
}

@test "run exits as its task did" {
    touch not-executable
    start_quietly
    run -42 cgsched run -- sh -c 'exit 42'
    equal "$output" ""
    run -139 cgsched run -- sh -c 'ulimit -c 0; kill -SEGV $$'
    run -1 cgsched wait last
    run -124 cgsched run -t 50ms sleep 999
    run -126 cgsched run ./not-executable
    run -127 cgsched run no-such-program
    contains "$output" no-such-program
    run -125 cgsched run --after 1 true
}

@test "a task that someone else cancels is exit code 125" {
    background cgsched run -- sh -c 'echo >started; exec sleep 999'
    wait_for_file started
    cgsched cancel 1
    exit_code_is "$!" 125
}

@test "a signal to run cancels the task, and waits for it" {
    background cgsched run -- sh -c "trap 'echo >trapped; exit' TERM; $(await_trap started)"
    wait_for_file started
    kill -TERM "$!"
    exit_code_is "$!" 143
    test -s trapped
    equal "$(outcome 1)" "cancelled cancel"
}

@test "the task is cancelled when run is killed" {
    background cgsched run -- sh -c 'echo $$ >pid; exec sleep 999'
    wait_for_file pid
    kill -KILL "$!"
    wait_for_state 1 cancelled
    is_gone "$(<pid)"
}

@test "a queued run keeps its streams through a crash" {
    cgsched start
    background sh -c 'exec cgsched run --hold -- sh -c "echo hello; exit 3" >out'
    wait_until state_is 1 paused
    crash_daemon
    cgsched resume 1
    exit_code_is "$!" 3
    equal "$(<out)" hello
}

@test "scope cancels what its script left, but not what is detached" {
    run -5 cgsched scope -- sh -c 'cgsched submit -c 0 sleep 999; cgsched submit -c 0 --detach sleep 999; exit 5'
    equal "$(field 1 state)" cancelled
    wait_for_state 2 running
    run -127 cgsched scope -- no-such-program
}

@test "scope passes a signal on" {
    background cgsched scope -- sh -c 'cgsched submit sleep 999 >id; exec sleep 999'
    wait_for_file id
    kill -TERM "$!"
    exit_code_is "$!" 143
    equal "$(field 1 state)" cancelled
}

@test "Ctrl-C ends run although the daemon is suspended, and the task goes with it" {
    background env --default-signal=INT cgsched run -- sh -c 'echo >started; sleep 1000' 2>err
    local client=$! daemon code=0
    wait_for_file started
    wait_for_state 1 running
    daemon=$(daemon_pid)
    kill -STOP "$daemon"
    kill -INT "$client"
    exit_code_is "$client" 130 || code=1
    kill -CONT "$daemon"
    equal "$code" 0
    wait_for_state 1 cancelled
}
