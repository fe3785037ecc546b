# Crashes at chosen moments, damage, and requests past the stated limits.

# shellcheck disable=SC2030,SC2031 # `run` sets its variables in the test that calls it
load helpers

@test "a submit whose reply was lost makes one task" {
    CGSCHED_CRASH=daemon-before-reply cgschedd --dir "$CGSCHED_DIR" --background
    equal "$(cgsched submit --shell -- 'echo ran >>ledger')" 1
    grep -q 'crash point daemon-before-reply' "$CGSCHED_DIR/daemon.log"
    cgsched wait 1
    equal "$(cgsched list --all --json | jq length) $(cat ledger)" "1 ran"
}

@test "a daemon that dies while it makes the store leaves none" {
    CGSCHED_CRASH=store-before-rename run cgschedd --dir "$CGSCHED_DIR"
    contains "$output" 'crash point store-before-rename'
    [[ ! -e $CGSCHED_DIR/store.db ]]
    cgsched run -- true
}

@test "a drain and a hold outlast a crash" {
    cgsched submit --hold -- true
    cgsched drain
    cgsched submit -- true
    crash_daemon
    equal "$(cgsched info --json | jq .drained)" true
    equal "$(field 1 state) $(field 2 state)" "paused ready"
    cgsched undrain
    cgsched wait 2
    equal "$(field 1 state)" paused
}

@test "a time limit and a cancel in progress carry on through a crash" {
    cgsched submit --cpus 0 --time 1h --shell -- 'echo >limited; sleep 999'
    cgsched submit --cpus 0 --grace 2s --shell -- 'trap "" TERM; echo >stubborn; sleep 999'
    wait_for_file limited
    wait_for_file stubborn
    cgsched set --time 2s 1
    cgsched cancel --no-wait 2
    crash_daemon
    run -1 cgsched wait 1 2
    equal "$(outcome 1), $(outcome 2)" "failed timeout, cancelled cancel"
}

@test "a waiter does not take a crash for a success" {
    cgsched submit --shell -- 'until [ -e go ]; do sleep 0.05; done; exit 3'
    background cgsched wait 1
    local waiter=$!
    wait_for_state 1 running
    crash_daemon
    crash_daemon
    is_alive "$waiter"
    touch go
    exit_code_is "$waiter" 1
}

# refused_untouched WHY: the error names the store, which is unchanged. It is then moved aside, as
# the error advises.
refused_untouched() {
    cp "$CGSCHED_DIR/store.db" before
    run -125 cgsched list
    contains "$output" "$CGSCHED_DIR/store.db"
    contains "$output" "$1"
    cmp before "$CGSCHED_DIR/store.db"
    mv "$CGSCHED_DIR"/store.db* .
    cgsched run -- true
}

stop_daemon() {
    local pid
    pid=$(daemon_pid)
    cgsched stop
    wait_until is_gone "$pid"
}

@test "a store whose last 4 KiB are zeroed is named and kept" {
    cgsched submit --hold -- true
    stop_daemon
    truncate --size=-4K "$CGSCHED_DIR/store.db"
    truncate --size=+4K "$CGSCHED_DIR/store.db"
    refused_untouched damaged
}

@test "a store from a newer release is refused untouched" {
    stop_daemon
    # The last byte of SQLite's user_version.
    printf '\177' | dd of="$CGSCHED_DIR/store.db" bs=1 seek=63 conv=notrunc status=none
    refused_untouched newer
}

# Takes the store's lock, as a daemon that is dying may hold it. $! is the holder.
hold_store() {
    background python3 -c '
import fcntl, signal, sys
store = open(sys.argv[1], "r+")
fcntl.lockf(store, fcntl.LOCK_EX)
print("held", flush=True)
signal.pause()' "$CGSCHED_DIR/store.db" >held
    wait_for_file held
}

has_store_open() {
    [[ -n $(find "/proc/$1/fd" -lname '*/store.db') ]]
}

@test "a daemon waits for the store that its dying predecessor still holds" {
    cgsched submit --hold -- true
    stop_daemon
    hold_store
    local holder=$!
    background cgschedd --dir "$CGSCHED_DIR"
    local daemon=$!
    wait_until has_store_open "$daemon"
    kill "$holder"
    equal "$(field 1 state) $(daemon_pid)" "paused $daemon"
}

@test "a store that another program keeps open is refused, with the way out" {
    stop_daemon
    hold_store
    run -125 cgsched list
    contains "$output" "store.db: another program has it open"
    contains "$output" "close that program"
    kill "$!"
    cgsched run -- true
}

@test "keep-history forgets what has ended, and nothing else" {
    settings 'keep-history = 1s'
    cgsched submit --hold -- true
    cgsched run -- true
    only_the_first_is_left() { [[ $(cgsched list --all --json | jq -c 'map(.id)') == '[1]' ]]; }
    wait_until only_the_first_is_left
}

# past LIMIT ARGUMENT...: a submit is refused, and the message has the limit.
past() {
    run -2 cgsched submit "${@:2}"
    contains "$output" "$1"
}

@test "a request past a limit is refused with that limit, in little memory" {
    settings '[users]' 'queued = 100'
    # AddressSanitizer reserves terabytes of addresses.
    [[ -n ${SANITIZE:-} ]] || ulimit -v 1000000
    past 4000000 --array 1-99999999999 -- true
    past 4000000 --grid a=1-99999 --grid b=1-99999 -- true
    past 1000 --retries 1001 -- true
    past 1K --name "$(printf %02000d 0)" -- true
    past 100 --array 1-101 -- true
    printf '{"argv": ["echo", "%05000000d"]}\n' 0 >steps
    run -2 cgsched apply steps
    contains "$output" 4M
    equal "$(cgsched list --all --json | jq length)" 0
}

@test "connections past a user's limit are refused with it" {
    settings '[users]' 'connections = 3'
    cgsched submit --hold -- true
    # A `list` takes a connection too, which may get a `wait` refused instead. So each try adds one.
    is_refused() {
        background cgsched wait 1
        [[ $(cgsched list 2>&1) == *connections* ]]
    }
    wait_until is_refused
    ((${#BACKGROUND_PIDS[@]} >= 3))
    kill "${BACKGROUND_PIDS[@]}" || true
    wait_until cgsched list
}

@test "control characters in names and arguments never reach a terminal raw" {
    local odd=$'a\e[2J\a\r\xc2\x9bb' command
    cgsched submit --name "$odd" --group "$odd" --cwd "/$odd" -- "$odd" "$odd"
    for command in 'wait -q 1' list 'list 1' 'show 1' 'show --json 1' 'list --csv 1' 'dag 1' metrics; do
        script --quiet --command "cgsched $command" /dev/null >shown </dev/null
        [[ -s shown ]]
        run -1 env LC_ALL=C grep -aP '\x1b\[2J|\a|\xc2\x9b' shown
    done
}
