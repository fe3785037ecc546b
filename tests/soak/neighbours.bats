# Demanding clients and tasks that must not stall others, and loads that must not leak memory or disk.

load ../e2e/helpers

others_are_served() {
    equal "$(timeout "$PATIENCE" cgsched run --cpus 0 -- echo served)" served
}

# resident PID: in KiB.
resident() {
    awk '/^RssAnon/ { print $2 }' "/proc/$1/status"
}

# has_sockets PID N
has_sockets() {
    (($(find "/proc/$1/fd" -lname 'socket:*' 2>/dev/null | wc -l) >= $2))
}

@test "a subscriber that stops reading stalls nobody" {
    background cgsched events >seen
    local subscriber=$!
    is_subscribed() { cgsched run -- true && [[ -s seen ]]; }
    wait_until is_subscribed
    kill -STOP "$subscriber"
    cgsched wait -q "$(cgsched submit --array 1-3000 -- true)"
    others_are_served
}

@test "a client that asks and never reads stalls nobody, and is not buffered for without end" {
    cgsched submit --hold --array 1-20000 -- true
    local pid before
    pid=$(daemon_pid)
    before=$(resident "$pid")
    background "$BATS_TEST_DIRNAME/deaf-client.py" "$(cgsched info --json | jq -r .socket)" >asked
    wait_for_file asked
    for _ in 1 2 3 4 5; do
        others_are_served
    done
    (($(resident "$pid") - before < 200000))
}

@test "1,000 waiters are all answered, and stall nobody" {
    cgsched submit --hold -- true
    seq 1000 >many
    background xargs --arg-file many --max-procs 1000 -I {} cgsched wait -q 1
    local waiters=$!
    wait_until has_sockets "$(daemon_pid)" 1000
    others_are_served
    cgsched resume 1
    exit_code_is "$waiters" 0
}

@test "a task that prints 5 GiB stalls nobody, and costs the daemon no memory" {
    settings 'log-size = 16M'
    local pid before
    pid=$(daemon_pid)
    before=$(resident "$pid")
    cgsched submit --shell -- 'head -c 5G /dev/zero; printf "\nlast\n"'
    until [[ $(field 1 reason) != null ]]; do
        others_are_served
        sleep 0.2
    done
    equal "$(outcome 1) $(cgsched logs --tail 1 1)" "done exit last"
    (($(resident "$pid") - before < 10000))
}

@test "2,000 tasks are all watched, without an inotify instance each" {
    cgsched submit --cpus 0 --array 1-2000 -- sleep 999
    wait_for_state 2000 running
    (($(find "/proc/$(daemon_pid)/fd" -lname '*inotify*' | wc -l) <= 1))
    equal "$(cgsched cancel --json --all | jq 'map(select(.killed)) | length')" 2000
}

@test "the store and the daemon stop growing when 100,000 tasks end and are cleaned, again and again" {
    local pid round ids memory disk
    pid=$(daemon_pid)
    for round in {1..12}; do
        # Each round has an environment of its own, rows, spans and results.
        ids=$(ROUND=$round cgsched submit --hold --array 1-99700 -- true)
        # shellcheck disable=SC2016 # for the task's shell
        cgsched wait -q "$(cgsched submit --array 1-300 --shell -- 'echo a | tee "$CGSCHED_RESULT"')"
        cgsched cancel "$ids" >/dev/null
        cgsched clean >/dev/null
        ((round != 4)) || memory=$(resident "$pid")
    done
    (($(resident "$pid") < memory + 20000))
    cgsched stop
    wait_until is_gone "$pid"
    disk=$(du -sk --exclude='*-ballast' "$CGSCHED_DIR" | cut -f 1)
    ((disk < 1000))
}
