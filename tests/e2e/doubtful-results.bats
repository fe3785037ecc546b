# Results and answers that must not pass for right ones. Those of a full disk are in tests/soak/disk.bats.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load steering

@test "a line that a worker printed between calls is not the next call's answer" {
    cgsched actor start echo --restarts 0 --shell 'read -r call; echo "$call"; until [ -e go ]; do sleep 0.02; done
        echo stray; echo >printed; read -r call; sleep 999'
    equal "$(cgsched call echo first)" first
    cgsched drain
    cgsched call --async echo second
    crash_daemon
    # This daemon stores that the worker has the second call, and dies before it sends that.
    CGSCHED_CRASH=runner-before-start cgsched start
    local pid
    pid=$(daemon_pid)
    busctl --address="unix:path=$CGSCHED_DIR/socket" call org.cgsched.Scheduler1 /org/cgsched/Scheduler1 \
        org.cgsched.Scheduler1 Undrain 'a{sv}' 0 || true
    wait_until is_gone "$pid"
    touch go
    wait_for_file printed
    run -1 cgsched fetch 3
    contains "$output" "while it had no call"
}

@test "put refuses a file that changes while it is copied" {
    head -c 64M /dev/zero >growing
    background python3 -c '
with open("growing", "r+b", buffering=0) as file:
    print("writing", flush=True)
    while True:
        file.seek(0)
        file.write(b"x")' >writing
    wait_for_file writing
    is_refused() { [[ $(cgsched put growing 2>&1) == *"changed while it was being copied"* ]]; }
    wait_until is_refused
}

@test "a result from before a backup was restored is not a later task's" {
    cgsched run true
    cgsched halt
    cp "$CGSCHED_DIR/store.db" backup
    cgsched submit --shell 'echo stale >$CGSCHED_RESULT'
    cgsched wait 2
    cgsched halt
    touch --date='1 hour ago' "$CGSCHED_DIR"/data/*/results/000/2.1
    cp backup "$CGSCHED_DIR/store.db"

    cgsched start
    gated
    started 2
    crash_daemon
    release 2
    equal "$(cgsched fetch 2)" ""
}
