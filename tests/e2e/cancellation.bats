#!/usr/bin/env bats
# Each strength in each state, what a cancel reaches, running again, and fault policy.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

setup() {
    scheduler_setup
    settings 'cpus = 3' 'mem = 1G' '[resources]' 'licence = 2'
}

# Tasks 1 to 7: done, running, frozen, a bystander that runs, ready, waiting and held.
one_in_each_state() {
    cgsched run true
    for _ in 2 3 4; do stubborn; done
    cgsched submit touch ran
    cgsched submit --after 4 touch ran
    cgsched submit --hold touch ran
    started 2 3 4
    cgsched pause 3
    equal "$(states)" "done running paused running ready waiting paused"
}

only_those_were_cancelled() {
    wait_for_states "done cancelled cancelled running cancelled cancelled cancelled"
    is_gone "$(<pid2)"
    is_gone "$(<pid3)"
    test ! -e ran
    test ! -e term4
}

# process_is PID STATE: by the letter that ps shows.
process_is() {
    local stat
    read -r stat <"/proc/$1/stat"
    [[ ${stat##*) } == "$2"* ]]
}

# immortal [OPTION...]: task 1, which no signal ends until the process $JAM is killed.
immortal() {
    background "$BUILD_DIR/tests/programs/jam-fifo" fifo >jammed
    JAM=$!
    wait_for_file jammed
    wait_until process_is "$JAM" S
    cgsched submit "$@" --shell "$BEGIN; exec <fifo"
    started 1
    wait_until process_is "$(<pid1)" D
}

QUEUED_ROWS="5:ready:true 6:waiting:true 7:paused:true"

@test "a default cancel in each state: SIGTERM, then the kill" {
    one_in_each_state
    equal "$(cancel_rows --no-wait 1-3 5-7)" "2:running:false 3:paused:false $QUEUED_ROWS"
    wait_for_file term2
    wait_for_file term3
    equal "$(states 2 3)" "cancelling cancelling"
    equal "$(cancel_rows --grace 10ms 2 3)" "2:cancelling:true 3:cancelling:true"
    only_those_were_cancelled
}

@test "a forced cancel in each state: no SIGTERM" {
    one_in_each_state
    equal "$(cancel_rows --force 1-3 5-7)" "2:running:true 3:paused:true $QUEUED_ROWS"
    only_those_were_cancelled
    equal "$(find . -name 'term*')" ""
}

@test "a soft cancel in each state: no signal, and the tasks run until they exit" {
    one_in_each_state
    equal "$(cancel_rows --soft 1-3 5-7)" "2:running:false 3:paused:false $QUEUED_ROWS"
    equal "$(states 2 3)" "cancelling cancelling"
    release 2 3
    only_those_were_cancelled
    equal "$(find . -name 'term*')" ""
}

@test "cancelling what has ended changes nothing, and the table is empty" {
    cgsched run true
    run -1 cgsched run false
    cgsched cancel "$(cgsched submit --hold true)"
    before=$(cgsched list --json --all)
    for strength in --grace=1s --force --soft --requeue; do
        equal "$(cancel_rows "$strength" 1-3)" ""
    done
    equal "$(cancel_rows --group nobody)" ""
    equal "$(cgsched list --json --all)" "$before"
}

@test "a group is cancelled, then all, and nothing starts in a slot just freed" {
    gated --array 1-3 --group a
    cgsched submit --array 1-50 --group a touch ran
    cgsched submit --hold --group b true
    started 1 2 3
    equal "$(cgsched cancel --force --json --group a | jq length)" 53
    equal "$(each .started_at 4-53 | xargs -n1 | uniq)" null
    test ! -e ran
    equal "$(cancel_rows --all)" "54:paused:true"
}

@test "--all inside a task spares it and its ancestors" {
    cgsched submit --hold true
    cgsched run -- cgsched run -- cgsched cancel --all
    equal "$(states)" "cancelled done done"
}

@test "a soft cancel answers fetchers and dependents and frees CPUs; the rest waits for the end" {
    stubborn -c 3 --mem 1G
    cgsched submit --after 1 true
    cgsched submit --after-any 1 true
    cgsched submit -c 0 --mem 1G true
    started 1
    background cgsched fetch 1 2>fetched
    cgsched cancel --soft 1
    exit_code_is "$!" 1
    contains "$(<fetched)" cancelled
    cgsched run -c 3 true
    run -124 cgsched wait --timeout 10ms 1
    equal "$(states)" "cancelling dependency waiting ready done"

    equal "$(cancel_rows --force 1)" "1:cancelling:true"
    cgsched wait 3 4
    run -1 cgsched wait 1
    contains "$output" cancelled
}

@test "a retry of a softly cancelled task waits until it is gone" {
    gated
    started 1
    cgsched cancel --soft 1
    cgsched retry 1
    equal "$(each '"\(.state) \(.attempt)"')" "cancelling 1"
    release 1
    cgsched wait 1
    equal "$(field 1 attempt)" 2
}

@test "the shell example heeds its token, and goes on from its checkpoint" {
    cgsched submit -o log "$SOURCE_ROOT/examples/checkpoint.sh" progress
    wait_until grep -qsx 'step 1' log
    cgsched cancel --soft --requeue 1
    wait_until grep -qs 'starting from step [1-9]' log
    cgsched cancel --soft 1
    run -1 cgsched wait 1
    equal "$(each '"\(.state) \(.attempt) \(.exit_code)"')" "cancelled 2 0"
}

@test "the C example heeds its token" {
    cgsched submit "$BUILD_DIR/examples/race" "$BEGIN; $GATE"
    started 2
    cgsched cancel --soft 1
    wait_for_state 1 cancelled
    equal "$(cgsched logs --stderr 1)" "asked to stop"
}

@test "children outlive a success, but not a failure or a cancel, unless detached" {
    family='cgsched submit -c 0 sleep 999; cgsched submit -c 0 --detach sleep 999'
    cgsched run --shell "$family"
    run -1 cgsched run --shell "$family; false"
    cgsched submit --shell "$family; $BEGIN; $GATE"
    started 7
    equal "$(cgsched cancel --json 7 | jq -c 'map(.id)')" "[7,8]"
    wait_for_states "done running running failed cancelled running cancelled cancelled running"
}

@test "a parent that runs again loses the children of its last attempt" {
    cgsched submit --retries 1 --retry-delay 0 --shell \
        'cgsched submit -c 0 sleep 999; [ "$CGSCHED_ATTEMPT" -gt 1 ]'
    wait_for_states "done cancelled running"
    cgsched retry 1
    wait_for_states "done cancelled cancelled running"
}

@test "a clean right after a cancel does not save the tree" {
    stubborn
    started 1
    cgsched cancel --no-wait --grace 300ms 1
    cgsched clean 1
    wait_until is_gone "$(<pid1)"
    cgsched run -c 3 true
}

@test "a tree that will not die is reported, and keeps what it holds" {
    settings 'cpus = 3' "post-kill = cat >'$PWD/post'"
    immortal -c 3 --mem 1G
    cgsched submit true
    run -1 --separate-stderr cancel_rows --force 1
    equal "$output" "1:running:false"
    contains "$stderr" "task 1 would not die"
    equal "$(states) $(used memory)" "cancelling ready 1073741824"
    wait_for_file post
    equal "$(jq -c 'map(.killed)' post)" "[false]"
    kill -KILL "$JAM"
    wait_for_states "cancelled done"
}

@test "--requeue runs a task again under its id, and its dependents go on waiting" {
    gated
    cgsched submit --after 1 true
    started 1
    rm pid1
    equal "$(cancel_rows --requeue 1)" "1:running:true"
    started 1
    cgsched cancel --requeue --hold 1
    equal "$(states)" "paused waiting"
    release 1
    cgsched resume 1
    cgsched wait 1 2
    equal "$(each .attempt)" "3 1"
}

@test "retry revives the dependents that failed because of the task, and no others" {
    cgsched submit test -e mended
    cgsched submit false
    cgsched submit --after 1 true
    cgsched submit --after 3 true
    cgsched submit --after 1,2 true
    run -1 cgsched wait 1-5
    touch mended
    equal "$(cgsched retry --json 1 | jq -c .)" "[1,3,4]"
    cgsched wait 4
    equal "$(states)" "done failed done done dependency"
}

@test "--retries covers a failure, a signal and a time-out, never a cancel; the default is none" {
    cgsched submit false
    cgsched submit --retries 2 --retry-delay 0 false
    cgsched submit --retries 1 --retry-delay 0 --shell 'kill -KILL $$'
    cgsched submit --retries 1 --retry-delay 0 --time 20ms sleep 999
    gated --retries 5 --retry-delay 0
    started 5
    cgsched cancel 5
    run -1 cgsched wait 1-5
    equal "$(states)" "failed failed signal timeout cancelled"
    equal "$(each .attempt)" "1 3 2 2 1"
}

@test "--retries covers running out of memory" {
    cgsched submit --retries 1 --retry-delay 0 --mem 32M --shell \
        '[ "$CGSCHED_ATTEMPT" = 2 ] || { head -c 64M /dev/zero; sleep 999; } | tail'
    cgsched wait 1
    equal "$(field 1 'history[0].reason')" oom
}

@test "a cancel ends the wait for the next attempt" {
    cgsched submit --retries 1 --retry-delay 1h false
    wait_until says 1 "the next starts in"
    equal "$(cancel_rows 1)" "1:waiting:true"
}

@test "--fail-fast and --max-failures cancel the rest of their submit alone" {
    gated
    cgsched submit --array 1-3 --fail-fast --shell '[ {} != 2 ] && sleep 999'
    run -1 cgsched wait 2-4
    cgsched submit --array 1-5 --max-running 1 --max-failures 2 test {} = 2
    run -1 cgsched wait 5-9
    equal "$(states)" "running cancelled failed cancelled failed done failed cancelled cancelled"
    says 9 "because task 7 failed"
}

@test "--max-running and --resource bound how many run" {
    gated -c 0 --array 1-3 --max-running 1
    gated -c 0 --array 1-3 --resource licence=1
    wait_for_states "running ready ready running running ready"
    release 1 4
    wait_for_states "done running ready done running running"
    run -2 cgsched submit --resource licence=3 true
    run -2 cgsched submit --resource unheard-of=1 true
}

@test "halt answers each waiter" {
    gated
    cgsched submit --hold true
    cgsched submit --shell 'trap "" TERM; cgsched wait 1 2>waited & cgsched fetch 2 2>fetched; wait'
    blocked 3
    cgsched halt
    contains "$(<waited)" halted
    contains "$(<fetched)" halted
    equal "$(states)" "halt halt halt"
}

@test "a task halts its scheduler" {
    daemon=$(daemon_pid)
    cgsched submit --hold true
    cgsched submit cgsched halt
    wait_until is_gone "$daemon"
    equal "$(states)" "halt halt"
}
