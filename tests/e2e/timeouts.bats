#!/usr/bin/env bats
# Clients of a daemon that does not answer, and waits that must not pass for successes. A client that
# hangs is ended by timeout(1), with a code that no test expects.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers

teardown() {
    [[ -z ${SUSPENDED:-} ]] || kill -CONT "$SUSPENDED"
    scheduler_teardown
}

suspend_daemon() {
    SUSPENDED=$(daemon_pid)
    kill -STOP "$SUSPENDED"
}

# start_client NAME ARGUMENT...: runs cgsched in the background, with its stderr in the file NAME.
start_client() {
    background env --default-signal=INT cgsched "${@:2}" 2>"$1" >/dev/null </dev/null
    CLIENTS+=("$!")
}

clients_exit_with() {
    local pid
    for pid in "${CLIENTS[@]}"; do
        exit_code_is "$pid" "$1"
    done
    CLIENTS=()
}

# Each way in which a wait begins: with ids, or with a selection that is looked up first. `script`
# gives the last a terminal, and so a progress bar.
all_waits_time_out() {
    start_client wait wait --timeout 1s 1
    start_client wait-last wait --timeout 1s last
    start_client wait-any wait --timeout 0 --any --all
    start_client fetch fetch --timeout 1s 1
    start_client fetch-last fetch --timeout 1s last
    background env TERM=xterm script -qec 'cgsched wait --timeout 1s 1' bar >/dev/null </dev/null
    CLIENTS+=("$!")
    clients_exit_with 124
}

has_socket() {
    [[ $(readlink /proc/"$1"/fd/*) == *socket:* ]]
}

@test "--timeout holds when the daemon is suspended" {
    cgsched submit --hold -- true
    suspend_daemon
    all_waits_time_out
    contains "$(cat wait)" "kill -CONT $SUSPENDED"
}

@test "--timeout holds when the daemon is suspended in the middle of the wait" {
    cgsched submit --hold -- true
    background env TERM=xterm script -qfec 'cgsched wait --timeout 2s 1' bar >/dev/null </dev/null
    CLIENTS=("$!")
    start_client wait wait --timeout 2s 1
    start_client fetch fetch --timeout 2s 1
    wait_until grep -qs '0/1' bar
    suspend_daemon
    clients_exit_with 124
}

@test "--timeout holds when the daemon's listen backlog is full" {
    cgsched submit --hold -- true
    suspend_daemon
    # A connection keeps its place in the backlog after it is closed.
    (cd "$CGSCHED_DIR" && python3 -c '
import errno, socket
status = 0
while status == 0:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
        status = client.connect_ex("socket")
assert status == errno.EAGAIN')
    start_client patient list
    local patient=$!
    CLIENTS=()
    all_waits_time_out
    kill -CONT "$SUSPENDED"
    exit_code_is "$patient" 0
}

@test "--timeout holds while another process holds the daemon's lock" {
    cgsched submit --hold -- true
    cgsched stop
    background python3 -c '
import fcntl, signal, sys
lock = open(sys.argv[1], "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
print("held", flush=True)
signal.pause()' "$CGSCHED_DIR/lock" >held
    local holder=$!
    wait_for_file held
    all_waits_time_out
    contains "$(cat wait)" "$CGSCHED_DIR/lock"

    kill "$holder"
    equal "$(field 1 state)" paused
    # The daemons that those clients began must have met this one before it is halted.
    is_alone() { (($(pgrep -cf -- "--dir $CGSCHED_DIR --background") == 1)); }
    wait_until is_alone
}

@test "--timeout holds when the daemon is stopped on purpose" {
    cgsched submit --hold -- true
    start_client wait wait --timeout 5s 1
    wait_until has_socket "$!"
    start_client fetch fetch --timeout 5s 1
    wait_until has_socket "$!"
    cgsched stop
    clients_exit_with 124
}

@test "--timeout 0 tells how tasks stand, even if the daemon has to start" {
    cgsched submit -- true
    cgsched submit --hold -- true
    cgsched wait 1
    cgsched wait --timeout 0 1
    run -124 cgsched wait --timeout 0 last
    contains "$output" "did not end"
}

@test "a command without --timeout says that the daemon does not answer, and can be interrupted" {
    cgsched submit --hold -- true
    start_client waiting wait 1
    wait_until has_socket "$!"
    suspend_daemon
    start_client list list
    start_client stop stop
    start_client logs logs -f 1
    start_client put put "$BATS_TEST_FILENAME"
    start_client run run -- true
    for name in waiting list stop logs put run; do
        wait_until grep -q "does not answer" "$name"
    done
    kill -INT "${CLIENTS[@]}"
    clients_exit_with 130
}

@test "a command goes on once the daemon answers again" {
    suspend_daemon
    start_client run run -- touch ran
    wait_until grep -q "does not answer" run
    kill -CONT "$SUSPENDED"
    clients_exit_with 0
    [[ -e ran ]]
}

@test "tasks that were cleaned away do not pass for successes" {
    cgsched submit -a 1-3 --shell 'echo {} >$CGSCHED_RESULT; [ {} != 2 ]'
    run -1 cgsched wait last
    cgsched clean 2
    for ids in 1-3 last; do
        run -0 cgsched wait "$ids"
        equal "$output" "cgsched: leaving out 1 of these tasks, which has been cleaned away"
        run -0 --separate-stderr cgsched fetch "$ids"
        equal "$output" $'1\n3'
        contains "$stderr" "leaving out 1"
    done

    cgsched clean 1,3
    for command in wait fetch logs; do
        run -2 cgsched "$command" 1-3
        contains "$output" "cleaned away"
        run -2 cgsched "$command" last
    done
}

@test "a wait whose failed task is cleaned while the daemon is away fails" {
    cgsched submit -g g -- false
    cgsched submit -g g --hold -- true
    wait_for_state 1 failed
    background env TERM=xterm script -qfec 'echo $$ >pid; exec cgsched wait --group g' bar \
        >/dev/null </dev/null
    local client=$!
    wait_until grep -qs '1/2' bar
    kill -STOP "$(<pid)"
    cgsched stop
    cgsched clean 1
    cgsched resume 2
    kill -CONT "$(<pid)" "$client"
    exit_code_is "$client" 2
    contains "$(cat bar)" "cleaned away during the wait"
}

@test "a group or name that selects nothing is pointed out" {
    cgsched submit --group sweep -- true
    for command in wait fetch logs; do
        run -0 cgsched "$command" --group sweeep
        equal "$output" "cgsched: no task is selected: check the group 'sweeep'"
    done
    run -0 cgsched wait --group sweep --state cancelled
    equal "$output" ""
}

@test "output that cannot be written is a failure" {
    cgsched submit --shell 'seq 100000 | tee $CGSCHED_RESULT'
    cgsched submit --shell 'echo small | tee $CGSCHED_RESULT'
    cgsched wait 1-2
    for command in 'fetch 1' 'fetch 2' 'fetch --json 1' 'logs 1' 'logs -f 2' 'logs 1-2' 'wait --any 1'; do
        run -125 sh -c "cgsched $command >/dev/full"
        contains "$output" "cannot write the output"
    done
}
