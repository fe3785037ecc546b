#!/usr/bin/env bats
# Today's daemon takes over from a release's, and today's clients meet the release's daemon.
# shellcheck disable=SC2016,SC2154

load helpers

SQUARE='echo "squaring {n}"; echo $(({n} * {n})) >$CGSCHED_RESULT'

# submit_keyed CLI: prints the ids of a sweep and of a task that takes its results.
submit_keyed() {
    "$1" submit --key 'square-{n}' -n 'square-{n}' -g squares --grid n=1,2,3 -e A=b --shell "$SQUARE"
    "$1" submit --key sum --input 1-3 --time 1h --shell \
        'xargs cat <$CGSCHED_INPUTS | paste -sd+ >$CGSCHED_RESULT'
}

# Has the release write a store with some of everything.
fill_store() {
    released start --cpus 3 --resource licence=2
    submit_keyed released                                                         # 1-3, 4
    released submit --pure --shell 'seq 300000 >$CGSCHED_RESULT'                  # 5
    echo stored | released put -                                                  # 6
    released submit --retries 1 --retry-delay 0 --shell 'echo "try $CGSCHED_ATTEMPT" >&2; exit 3' # 7
    released submit --after 7 -- true                                             # 8
    released submit --after-fail 7 -o named.out -- echo handled                   # 9
    run -1 released wait 1-9
    released keep 5
    released actor start count -- sh -c 'n=0; while read -r _; do n=$((n + 1)); echo $n; done' # 10
    equal "$(released call count a)" 1                                            # 11
    released submit --key runs --resource licence=1 --shell 'echo before; echo >started
        until [ -e go ]; do sleep 0.02; done; echo after; echo ran >$CGSCHED_RESULT' # 12
    WORD=queued released submit --input 12 -a 1-2 --shell \
        'echo "$WORD {} $(cat $CGSCHED_INPUT_0)" >$CGSCHED_RESULT'                # 13-14
    released submit --hold --priority 7 -- echo held                              # 15
    released submit --cpus 0 --shell 'echo >sleeps; exec sleep 1000'              # 16
    wait_for_file started
    wait_for_file sleeps
    wait_for_state 12 running
    wait_for_state 16 running
}

# describe_store CLI: all that a user can read, but for what a running task uses and the wording of
# messages.
describe_store() {
    "$1" list --all --json | jq 'map(del(.message) | if .state == "running"
        then del(.cpu_seconds, .memory, .peak_memory, .needed_memory, .pressure, .busy_cpus,
            .read_bytes, .written_bytes, .read_rate, .write_rate) else . end)' | json_lines
    "$1" dag --json | jq -c .
    "$1" actor list --json | json_lines
    "$1" resources --json | jq '{cpus, resources}' | json_lines
    "$1" logs --json 1-16 | json_lines
    "$1" logs --json --stderr 1-16 | json_lines
    "$1" logs --stderr --attempt 1 7
    "$1" fetch 1-6 11 | sha256sum
}

# stop_and_crash_at POINT: stops the release's daemon, and has today's die there as it upgrades.
stop_and_crash_at() {
    released stop
    CGSCHED_CRASH=$1 run -137 cgschedd --dir "$CGSCHED_DIR"
}

# Has today's daemon keep no ended task in memory.
stop_and_archive() {
    released stop
    settings 'history-cache = 0'
}

# upgrade_by COMMAND...: ends the release's daemon with it, and checks what today's makes of the rest.
upgrade_by() {
    fill_store
    describe_store released >before
    "$@"
    describe_store cgsched >after
    daemon_is_todays
    program_is keeper_pid "$RELEASE_BUILD/cgsched-keeper"
    has_all_lines before after

    equal "$(submit_keyed cgsched)" $'1-3\n4'
    equal "$(cgsched call count b)" 2
    touch go
    equal "$(cgsched fetch 12-14)" $'ran\nqueued 1 ran\nqueued 2 ran'
    equal "$(cgsched logs 12) $(field 12 attempt)" $'before\nafter 1'
    cgsched resume 15
    equal "$(cgsched logs -f 15)" held
    cgsched cancel 16
    equal "$(outcome 16)" "cancelled cancel"
    cgsched retry 7
    run -1 cgsched wait 7
    equal "$(cgsched logs --stderr 7)" "try 4"

    equal "$(cgsched submit --input 4 --shell 'cat $CGSCHED_INPUT_0')" 18
    equal "$(cgsched logs -f 18)" 1+4+9
    cgsched submit -a 1-200 --shell 'echo {} >$CGSCHED_RESULT'
    equal "$(cgsched fetch last)" "$(seq 200)"
    equal "$(echo piped | cgsched run -- cat)" piped
    program_is keeper_pid "$RELEASE_BUILD/cgsched-keeper"
}

@test "its store and its keeper are taken over whole after a stop" {
    upgrade_by cgsched stop
}

@test "its store and its keeper are taken over whole after a crash" {
    upgrade_by crash_daemon
}

@test "a task that ends under its keeper, while no daemon runs, keeps its outcome" {
    released submit --shell 'echo $$ >pid; until [ -e go ]; do sleep 0.02; done; exit 5'
    wait_for_file pid
    released stop
    touch go
    wait_until is_gone "$(<pid)"
    run -1 cgsched wait 1
    daemon_is_todays
    equal "$(outcome 1) $(field 1 exit_code)" "failed exit 5"
}

@test "today's CLI tells the user of its daemon to restart it, and that works" {
    if cmp -s {"$RELEASE_SOURCE","$SOURCE_ROOT"}/protocol/revision.h; then
        # Otherwise protocol/revision.h has to be raised.
        diff -rq {"$RELEASE_SOURCE","$SOURCE_ROOT"}/daemon
        skip "the daemon has not changed since this release"
    fi
    released submit --cpus 0 -- sleep 1000
    wait_for_state 1 running
    for command in list 'submit true' 'logs -f 2' info; do
        # shellcheck disable=SC2086 # the words are arguments
        run -0 --separate-stderr cgsched $command
        equal "$(grep -c "older than this client" <<<"$stderr")" 1
    done

    eval "${stderr##*: }"
    daemon_is_todays
    run -0 --separate-stderr cgsched submit true
    equal "$output" 3
    lacks "$stderr" "older than this client"
    state_is 1 running
}

@test "the manual's steps upgrade under a running task, replace the keeper, and go back" {
    grep -q 'define STORE_VERSION 1' -r "$RELEASE_SOURCE/daemon" || skip "the steps are from 0.1.0"
    released submit --shell 'echo >started; until [ -e go ]; do sleep 0.02; done'
    released submit --after 1 -- true
    released submit --hold -- true
    wait_for_file started
    released stop
    cp "$CGSCHED_DIR/store.db" backup.db
    cgsched stop && cgsched start
    contains "$(cgsched info)" "of an older release"

    cgsched drain
    touch go
    cgsched wait --state running
    cgsched stop && cgsched start
    cgsched undrain
    program_is keeper_pid "$BUILD_DIR/cgsched-keeper"
    lacks "$(cgsched info)" "of an older release"
    cgsched wait 1-2

    cgsched halt
    mkdir aside
    mv "$CGSCHED_DIR"/store.db* aside
    cp backup.db "$CGSCHED_DIR/store.db"
    run -1 released wait 1
    equal "$(released list --json | jq -c 'map(.reason // .state)')" '["lost","dependency","paused"]'
}

@test "a request that its daemon does not know fails with the same advice" {
    if grep -rq --include=options.c '"linger"' "$RELEASE_SOURCE"; then
        skip "this release knows --linger, the option that is tried here"
    fi
    released start
    run -125 cgsched submit --linger 1s -- true
    contains "$output" "does not know the request"
    contains "$output" "cgsched stop && cgsched start"
}

@test "results fails with that advice too, if its daemon cannot list them" {
    if grep -rq --include=options.c '"packed"' "$RELEASE_SOURCE"; then
        skip "this release lists results"
    fi
    released submit --shell 'echo 42 >$CGSCHED_RESULT'
    released wait 1
    run -125 cgsched results 1
    contains "$output" "does not know the request"
}

@test "today's CLI reads from its daemon, and halts it" {
    released submit --shell 'echo out; echo result >$CGSCHED_RESULT'
    released submit -- sleep 1000
    equal "$(cgsched fetch --timeout 1m 1) $(cgsched logs -f 1)" "result out"
    wait_for_state 2 running
    equal "$(cgsched list --csv | cut -d, -f1,5 | xargs) $(cgsched list --json | jq length)" 'id,state 1,done 2,running 2'
    program_is pid "$RELEASE_BUILD/cgschedd"
    local pids pid
    pids=$(cgsched info --json | jq '.pid, .keeper_pid' && field 2 pid)
    cgsched halt
    for pid in $pids; do
        is_gone "$pid"
    done
}

@test "an upgrade that crashed before its commit leaves a store that the release still opens" {
    crash_and_look() {
        stop_and_crash_at store-during-upgrade
        describe_store released | diff before -
        released stop
    }
    upgrade_by crash_and_look
}

@test "an upgrade that crashed before the file was rebuilt is finished by the next start" {
    upgrade_by stop_and_crash_at store-before-vacuum
    cgsched stop
    equal "$(sqlite3 "$CGSCHED_DIR/store.db" 'PRAGMA auto_vacuum; PRAGMA user_version' | xargs)" "1 2"
}

@test "a release's ended tasks are the same once they are archived" {
    upgrade_by stop_and_archive
}

@test "a shared scheduler's tasks are adopted where they are, and later ones get their owner's cgroup" {
    ((UID == 0)) || skip "a shared scheduler needs root"
    "$RELEASE_BUILD/cgschedd" --shared --dir "$CGSCHED_DIR" --background 3>&-
    released submit --cpus 0 --shell 'until [ -e go ]; do sleep 0.02; done; exit 5'
    released submit --cpus 0 -- sleep 1000
    wait_for_state 1 running
    wait_for_state 2 running
    released stop

    tasks=$(cgsched info --json | jq -r .cgroup)/tasks
    daemon_is_todays
    equal "$(field 1 cgroup)" "$tasks/1.1"
    run -0 cgsched run -- grep ^0:: /proc/self/cgroup
    contains "$output" /tasks/3.1
    contains "$output" "nor does the kernel hold users to their caps"
    touch go
    cgsched cancel 2
    run -1 cgsched wait 1
    equal "$(field 1 exit_code)" 5

    cgsched stop
    contains "$(cgsched run -- grep ^0:: /proc/self/cgroup)" /tasks/user-0/4.1
}

@test "a release's tasks are in the accounts once, even if the upgrade is interrupted" {
    fill_store
    stop_and_crash_at store-during-upgrade
    cgsched cancel --force --all
    crash_daemon
    cgsched list --all --json >tasks.json
    cgsched usage --json | jq -e --slurpfile all tasks.json '
        ($all[0] | map(select(.started_at and .id != 6))) as $tasks | [$tasks[] | ., .history[]?] as $runs |
        ([$tasks[] | .limits.cpus * ([., .history[]? | .ended_at - .started_at] | add) *
            (if .kind == "call" then 0 else 1 end)] | add) as $seconds |
        .rows[0] | .tasks == ($tasks | length) and .attempts == ($runs | length) and .attempts > .tasks and
        (.cpu_hours * 3600 - $seconds | fabs) < 0.001'
}

@test "a sweep that the release stored keeps {.}, {#} and {1} as text" {
    released submit --hold --each - -- echo {} '{.}' '{#}' '{%}' '{1/}' <<<a/b.c
    released submit --hold --grid f=a/b.c --shell 'echo {f} {f.} "{#}"'
    released stop
    cgsched resume 1-2
    cgsched wait 1-2
    equal "$(cgsched logs --no-prefix 1-2)" $'a/b.c {.} {#} {%} {1/}\na/b.c {f.} {#}'
}
