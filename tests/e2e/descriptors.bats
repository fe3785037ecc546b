# A daemon that has few file descriptors, or for a while none.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load steering

n_open() {
    find "/proc/$1/fd" -mindepth 1 | wc -l
}

@test "waiters past the limit are refused, brief requests work, and every result is kept" {
    prlimit --nofile=64 cgsched start
    cgsched submit --cpus 0 --array 1-8 --shell 'until [ -e go ]; do sleep 0.1; done; echo {} >$CGSCHED_RESULT'
    cgsched submit --input 1-8 --shell 'xargs cat <$CGSCHED_INPUTS >$CGSCHED_RESULT'
    wait_for_state 8 running
    for n in {1..100}; do
        background cgsched wait 9 2>"waiter$n"
    done
    most_are_refused() { (($(grep -l 'limit of 64 open files' waiter* | wc -l) > 64)); }
    wait_until most_are_refused
    wait_until cgsched list
    run -2 cgsched run true
    contains "$output" "ulimit -Hn"

    touch go
    wait_for_state 9 'done'
    equal "$(cgsched fetch 9)" "$(seq 8)"
    wait "${BACKGROUND_PIDS[@]}" || true
    run -1 grep -vhE "open files|ulimit|still waiting|busy or stuck" waiter*
}

@test "running tasks leave room for a client to wait and to fetch" {
    prlimit --nofile=64 cgsched start
    cgsched submit --cpus 0 --array 1-30 sleep 999
    wait_for_state 30 running
    cgsched submit --cpus 0 --array 1-10 --shell 'echo {} >$CGSCHED_RESULT'
    equal "$(cgsched fetch 31-40)" "$(seq 10)"
    cgsched run --cpus 0 true
}

@test "connections that never ask for anything get later clients refused, not hung" {
    prlimit --nofile=64 cgsched start
    background python3 -c '
import os, select, signal, socket, sys
os.chdir(sys.argv[1])
held = [socket.socket(socket.AF_UNIX) for _ in range(64)]
for client in held:
    client.connect("socket")
    client.sendall(b"\0AUTH\r\n")
    if not select.select([client], [], [], 4)[0]:
        break
print("full", flush=True)
signal.pause()' "$CGSCHED_DIR" >full
    wait_for_file full
    run -2 cgsched list
    contains "$output" "limit of 64 open files"
    kill "$!"
    wait_until cgsched list
}

@test "a shortage while a result is sealed, inputs are staged or a hook is due loses nothing" {
    settings "on-end = cat >>'$PWD/ends'"
    cgsched submit --cpus 0 --shell 'echo whole >$CGSCHED_RESULT;' "$BEGIN; $GATE"
    cgsched submit --cpus 0 --input 1 --shell 'cat $CGSCHED_INPUT_0 >$CGSCHED_RESULT'
    started 1
    local pid limit
    pid=$(daemon_pid)
    prlimit --pid "$pid" --nofile=4:
    release 1
    wait_until test ! -e "/proc/$(<pid1)"
    # Each step lets the work get a little further before it fails.
    for ((limit = $(n_open "$pid") - 3; limit < 64; limit++)); do
        prlimit --pid "$pid" --nofile="$limit":
        sleep 0.03
    done
    prlimit --pid "$pid" --nofile=256:
    equal "$(cgsched fetch 1 2 | xargs) $(each .attempt)" "whole whole 1 1"
    wait_until jq -se 'add | map(.id) == [1, 2]' ends
}
