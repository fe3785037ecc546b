#!/usr/bin/env bats
# Pre-emption, and the warning of --signal.
# shellcheck disable=SC2016,SC2154

load helpers
load steering
load users

QUEUES=('[queue.spare]' 'priority = -1' 'preemptible = requeue'
    '[queue.cold]' 'priority = -1' 'preemptible = FREEZE')

@test "a victim is requeued under its id, keeps its retries, and runs again" {
    share 'cpus = 1' "${QUEUES[@]}"
    gated_as "$ANN" --queue spare
    started 1
    gated_as "$BOB"
    wait_for_states "ready running"
    equal "$(field 1 'history[0] | "\(.reason) \(.cause)"')" "preempted 2"
    contains "$(cgsched show 1)" "reason preempted, signal 15, for task 2"
    release 1 2
    cgsched wait --all-users 1-2
    equal "$(field 1 attempt)" 2
}

@test "the fewest victims are taken, then the youngest, and none without a gain" {
    settings 'cpus = 6' "${QUEUES[@]}"
    for cpus in 2 1 1 1; do started "$(gated --queue spare -c $cpus)"; done
    gated
    gated -c 6
    gated -c 0
    wait_for_states "running running running running running ready running"
    cgsched cancel 6-7
    gated -c 2
    wait_for_states "ready running running running running cancelled cancelled running"
    gated
    wait_for_states "ready running running ready running cancelled cancelled running running"
    equal "$(each '.history | length')" "1 0 0 1 0 0 0 0 0"
}

@test "a preemptible task runs beyond its owner's cap, and yields that to anyone" {
    share 'cpus = 3' '[users]' 'cpus = 1'
    # Tasks that are sent to the keeper together may start in any order.
    for id in 1 2 3; do
        gated_as "$ANN" --preemptible
        started "$id"
    done
    equal "$(each .beyond_cap)" "null true true"
    gated_as "$BOB"
    wait_for_states "running running ready running"
    gated_as 60003
    wait_for_states "running ready ready running running"
    gated_as 60004
    says 6 "needs 1 CPU, 0 free"
    equal "$(field 1 attempt)" 1
}

@test "--preempt displaces only its owner's lower tasks" {
    share 'cpus = 3'
    started "$(gated_as "$ANN")"
    started "$(gated_as "$ANN" --priority 5)"
    started "$(gated_as "$BOB" --priority -5)"
    gated_as "$ANN" --priority 5 --preempt --array 1-2
    wait_for_states "ready running running running ready"
    contains "$(as "$ANN" submit --dry-run --preempt true 2>&1)" "have a lower --priority"
}

@test "a frozen victim gives back only its CPUs, and resumes before others start" {
    settings 'cpus = 1' 'mem = 1G' "${QUEUES[@]}"
    gated --queue cold --mem 600M
    started 1
    gated
    gated --mem 600M
    wait_for_states "paused running ready"
    says 1 "pre-empted for task 2, and frozen"
    is_thawed() { ! is_frozen "$1"; }
    wait_until is_frozen 1
    equal "$(used cpus) $(used memory)" "1 $((600 << 20))"
    equal "$(cgsched resume 1 2>/dev/null)" ""

    gated --queue cold
    crash_daemon
    release 2
    wait_for_states "running done ready ready"
    wait_until is_thawed 1
    equal "$(field 1 attempt)" 1
}

@test "a victim that exits 0 after its warning is requeued, not done" {
    settings 'cpus = 1'
    cgsched submit --preemptible --signal USR1@1h --shell \
        "[ ! -e saved ] || exit 0; trap 'echo >saved; exit 0' USR1; $BEGIN; $GATE"
    cgsched submit --after 1 true
    started 1
    gated --priority 1
    wait_for_states "ready waiting running"
    release 3
    cgsched wait 1-3
    equal "$(field 1 attempt) $(field 1 'history[0].reason')" "2 preempted"
}

# Task 1 has been warned to make room for task 2, and task 3 would fit in the CPU that is free.
warn_victim() {
    settings 'cpus = 2'
    cgsched submit --preemptible --signal USR1@1h --shell "trap 'echo >>warned' USR1; $BEGIN; $GATE"
    started 1
    gated --priority 1 -c 2
    wait_for_file warned
    gated --preemptible
}

@test "a warned victim has its time, and what it will free is kept, across a crash" {
    warn_victim
    says 1 "being pre-empted for task 2; it was warned"
    crash_daemon
    says 2 "waits for the tasks that it pre-empts"
    equal "$(states)" "running ready ready"
    equal "$(cgsched list --json 1-2 | jq '.[0].started_at + 3600 <= '"$(field 2 expected_start)")" true
    release 1
    wait_for_states "ready running ready"
    equal "$(wc -l <warned)" 1
}

@test "a request that is there before the daemon is answered only once it has planned again" {
    warn_victim
    crash_daemon
    # As under socket activation, the whole request lies in the socket when the daemon starts.
    /usr/bin/python3 - >reply 2>&1 3>&- <<'END'
import os, socket, struct, subprocess
from jeepney import DBusAddress, new_method_call
scheduler = DBusAddress("/org/cgsched/Scheduler1", "org.cgsched.Scheduler1", "org.cgsched.Scheduler1")
request = new_method_call(scheduler, "List", "a{sv}", ({},)).serialise(serial=1)

folder = os.environ["CGSCHED_DIR"]
listener, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
os.unlink(f"{folder}/socket")
listener.bind(f"{folder}/socket")
listener.listen()
client.connect(f"{folder}/socket")
client.sendall(b"\0AUTH EXTERNAL %s\r\nBEGIN\r\n" % str(os.geteuid()).encode().hex().encode() + request)
activate = 'LISTEN_PID=$$ LISTEN_FDS=1 exec cgschedd --dir "$0" 3<&0 </dev/null'
subprocess.Popen(["sh", "-c", activate, folder], stdin=listener)
listener.close()

replies = client.makefile("rb")
replies.readline()
body_size, _, fields_size = struct.unpack("<4xIII", replies.read(16))
print(replies.read(fields_size + -fields_size % 8 + body_size))
END
    contains "$(<reply)" "waits for the tasks that it pre-empts"
}

@test "a victim that ignores its warning is stopped when that runs out" {
    settings 'cpus = 1'
    cgsched submit --preemptible --signal USR1@100ms --shell "trap '' USR1; $BEGIN; $GATE"
    started 1
    gated --priority 1
    wait_for_states "ready running"
}

@test "--signal warns only the main process before the time limit" {
    cgsched submit --time 2h --signal B:USR1@3599.5 --shell \
        "trap 'echo >warned' USR1; (trap 'echo >wrong' USR1; $BEGIN; $GATE) & $GATE; wait"
    started 1
    cgsched set --time 1h 1 # brings the warning forward, now that both traps are set
    wait_for_file warned
    release 1
    cgsched wait 1
    [[ ! -e wrong ]]
    says 1 "exited with code 0, after the warning of its time limit"
    equal "$(field 1 'warning | "\(.signal) \(.lead)"')" "10 3599.5"
    run -2 cgsched submit --signal USR9@1s true
    contains "$output" "'USR9' is not a signal"
    contains "$(cgsched submit --dry-run -t 1h --signal KILL true 2>&1)" "cannot catch SIGKILL"
    run -2 cgsched signal -s USR1@1s 1
    contains "$output" "is for a submit"
}

@test "--signal reaches a task in the foreground" {
    run -$((128 + $(kill -l USR1))) cgsched run --time 1h --signal USR1@3599.5 sleep 999
    contains "$output" "after the warning of its time limit"

    background cgsched run --time 2h --signal USR1@3599.5 --shell "trap 'exit 3' USR1; $BEGIN; $GATE"
    started 2
    cgsched set --time 1h 2
    exit_code_is "$!" 3
}

@test "a task in the foreground that is pre-empted fails, and says so" {
    settings 'cpus = 1'
    background cgsched run --preemptible --shell "$BEGIN; $GATE" 2>error
    run_pid=$!
    started 1
    gated --priority 1
    exit_code_is "$run_pid" 125
    equal "$(outcome 1)" "failed preempted"
    contains "$(<error)" "pre-empted for task 2"
    lacks "$(cgsched show 1)" "cgsched retry"
}

@test "a call whose worker is pre-empted is answered later" {
    settings 'cpus = 1'
    cgsched actor start echo --preemptible --shell \
        'while read -r line; do echo >busy; until [ -e answer ]; do sleep 0.02; done; echo "$line"; done'
    cgsched call --async echo hello
    wait_for_file busy
    cgsched run --priority 1 touch answer
    equal "$(cgsched fetch 2)" hello
}

@test "a task that waits for another's start does not have it requeued" {
    settings 'cpus = 1'
    gated
    started 1
    cgsched submit --when started:1 --priority 5 --preempt true
    cgsched run --cpus 0 true
    equal "$(states)" "running ready done"
    release 1
    cgsched wait 1-2
    equal "$(field 1 'history | length')" 0
}
