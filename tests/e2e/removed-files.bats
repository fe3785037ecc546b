# The scheduler's own files are removed, moved or replaced while it runs.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load steering

# writer TEXT: a task that prints the text and writes it as its result, once the file TEXT.go is there.
writer() {
    cgsched submit --cpus 0 --shell "$BEGIN; until [ -e $1.go ]; do sleep 0.02; done
        echo $1; echo $1 >\$CGSCHED_RESULT; echo >$1.written"
}

stop_daemon() {
    local pid
    pid=$(daemon_pid)
    cgsched stop
    wait_until is_gone "$pid"
}

@test "a removed socket is made again by the same daemon" {
    local pid
    pid=$(daemon_pid)
    rm "$CGSCHED_DIR/socket"
    equal "$(daemon_pid)" "$pid"
    published=$CGSCHED_DIR/keeper.cgroup
    has_cgroups || published=$CGSCHED_DIR/trees/user.cgsched.kind
    rm "$CGSCHED_DIR/socket" "$CGSCHED_DIR/lock" "$published"
    equal "$(daemon_pid)" "$pid"
    wait_for_file "$published"
    cgsched run true
}

sleeps_on_socket() {
    [[ -n $(find "/proc/$1/fd" -lname 'socket:*') && $(ps -o state= "$1") == S ]]
}

# deleted_under_a_daemon COMMAND: it deletes the queue, while task 1 runs and task 2 waits for it.
deleted_under_a_daemon() {
    cgsched submit --shell "trap 'echo >terminated; exit' TERM; $BEGIN; $GATE"
    cgsched submit --after-any 1 --shell 'echo >second'
    started 1
    local info
    info=$(cgsched info --json)
    background cgsched wait 2 2>complaint
    local waiter=$!
    # It sleeps once for the daemon's greeting, and once more when it has sent its call.
    for _ in 1 2; do
        wait_until sleeps_on_socket "$waiter"
        cgsched list >/dev/null
    done
    eval "$1"

    exit_code_is "$waiter" 125
    contains "$(<complaint)" "was removed, moved or replaced"
    wait_until is_gone "$(jq .pid <<<"$info")"
    is_gone "$(jq .keeper_pid <<<"$info")"
    is_gone "$(<pid1)"
    [[ -e terminated && ! -e second && ! -e $(jq -r .cgroup <<<"$info") ]]

    touch new.go
    equal "$(writer new)" 1
    equal "$(cgsched fetch 1) $(cgsched logs 1)" "new new"
}

@test "the daemon of a deleted state folder ends its tasks, fails its waiters and leaves" {
    deleted_under_a_daemon 'rm -rf "$CGSCHED_DIR"'
}

@test "so does that of a folder that was emptied" {
    deleted_under_a_daemon 'rm -rf "${CGSCHED_DIR:?}"/*'
}

@test "so does that of a deleted store.db" {
    deleted_under_a_daemon 'rm "$CGSCHED_DIR/store.db"'
}

@test "an old daemon that wakes after a new queue has begun leaves that alone" {
    writer old
    cgsched submit --after 1 echo old
    started 1
    local old new
    old=$(daemon_pid)
    kill -STOP "$old"
    rm -rf "$CGSCHED_DIR"
    cgsched submit --shell "$GATE"
    cgsched submit echo new
    cgsched wait 2
    new=$(cgsched info --json | jq -c '[.pid, .keeper_pid]')
    touch old.go
    wait_for_file old.written
    kill -CONT "$old"
    wait_until is_gone "$old"

    release 1
    cgsched wait 1
    equal "$(cgsched fetch 1)|$(cgsched logs 2)" "|new"
    equal "$(cgsched info --json | jq -c '[.pid, .keeper_pid]')" "$new"
    [[ -S $CGSCHED_DIR/keeper ]]
    ! has_cgroups || [[ -s $CGSCHED_DIR/keeper.cgroup ]]
    crash_daemon
    equal "$(each .state)" "done done"
}

@test "a renamed folder keeps its queue and its tasks, and none passes for a success wrongly" {
    writer old
    cgsched submit --after-any 1 echo next
    started 1
    local old
    old=$(daemon_pid)
    mv "$CGSCHED_DIR" moved
    wait_until is_gone "$old"
    is_alive "$(<pid1)"

    cgsched submit --shell "$GATE"
    wait_for_state 1 running
    touch old.go
    wait_for_file old.written
    release 1
    equal "$(cgsched fetch 1)" ""
    cgsched halt

    CGSCHED_DIR=$PWD/moved
    cgsched wait 2
    equal "$(outcome 1) $(cgsched logs 1) $(cgsched logs 2)" "failed lost old next"
    contains "$(field 1 message)" "removed or moved while it ran"
}

@test "a renamed folder above is noticed by an idle daemon" {
    CGSCHED_DIR=$PWD/above/state
    local old
    old=$(daemon_pid)
    mv above elsewhere
    wait_until is_gone "$old"
    [[ ! -e above ]]
}

@test "a copy of the folder does not take the original's tasks" {
    gated
    started 1
    stop_daemon
    cp -a "$CGSCHED_DIR" copy
    CGSCHED_DIR=$PWD/copy cgsched halt --force
    release 1
    cgsched wait 1
}

@test "a backup that is moved over the store is not mixed with the old log" {
    cgsched submit --hold --name kept true
    stop_daemon
    cp "$CGSCHED_DIR/store.db" backup
    cgsched submit --hold --array 1-50 true
    local old
    old=$(daemon_pid)
    mv backup "$CGSCHED_DIR/store.db"
    wait_until is_gone "$old"
    equal "$(each .name)" kept
}

@test "nor is one that is copied onto it; a store that is only touched stays in use" {
    cgsched submit --hold --name kept true
    stop_daemon
    cp "$CGSCHED_DIR/store.db" backup
    cgsched submit --hold --array 1-50 true
    stop_daemon
    cgsched submit --hold true
    local old
    old=$(daemon_pid)
    touch "$CGSCHED_DIR/store.db"
    equal "$(daemon_pid)" "$old"
    run -1 python3 -c 'import fcntl, sys; fcntl.lockf(open(sys.argv[1], "r+"), fcntl.LOCK_EX | fcntl.LOCK_NB)' \
        "$CGSCHED_DIR/store.db"

    cp backup "$CGSCHED_DIR/store.db"
    wait_until is_gone "$old"
    equal "$(each .name)" kept
}

@test "a removed write-ahead log loses nothing" {
    gated
    started 1
    rm "$CGSCHED_DIR/store.db-wal"
    wait_until test -e "$CGSCHED_DIR/store.db-wal"
    cgsched submit --hold true
    crash_daemon
    equal "$(field 2 state)" paused
    release 1
    cgsched wait 1
}

@test "a new store never takes an earlier one's result or log for its own" {
    touch old.go
    writer old
    cgsched wait 1
    stop_daemon
    rm "$CGSCHED_DIR"/store.db*
    gated
    started 1
    crash_daemon
    release 1
    equal "$(cgsched fetch 1)|$(cgsched logs 1)" "|"
    equal "$(cat "$CGSCHED_DIR"/data/*/results.before.*/000/1.1)" old
}

@test "a result that went with the data folder is not taken for an empty one" {
    cgsched submit --cpus 0 --shell 'echo whole >$CGSCHED_RESULT;' "$BEGIN; $GATE"
    cgsched submit --cpus 0 --shell 'echo whole >$CGSCHED_RESULT;' "$BEGIN; $GATE"
    started 1 2
    rm -r "$CGSCHED_DIR/data"
    release 1
    run -1 cgsched fetch 1
    contains "$output" "removed or moved while it ran"

    touch new.go
    writer new
    equal "$(cgsched fetch 3)" new
    [[ $(stat --format=%W .) != 0 ]] || skip "this file system does not say when a folder was made"
    release 2
    run -1 cgsched fetch 2
}

@test "the keeper's socket is made again, so a restart keeps the keeper" {
    gated
    started 1
    local keeper
    keeper=$(cgsched info --json | jq .keeper_pid)
    rm "$CGSCHED_DIR/keeper"
    wait_until test -S "$CGSCHED_DIR/keeper"
    crash_daemon
    equal "$(cgsched info --json | jq .keeper_pid)" "$keeper"
}
