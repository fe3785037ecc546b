#!/usr/bin/env bats
# Work that follows other work, or comes again: --after-tree, retry --downstream and -e, and --every.
# shellcheck disable=SC2016,SC2154 # tasks expand their own scripts, and `run` sets $stderr

load helpers
load users

GATE='until [ -e go ]; do sleep 0.02; done'

all_are_archived() {
    [[ $(cgsched info --json | jq .submits_in_memory) == 0 ]]
}

@test "--after-tree waits for grandchildren, fails with one, and comes back with its retry" {
    settings 'history-cache = 0'
    echo "$GATE; [ -e fixed ]" >leaf
    cgsched submit cgsched submit cgsched submit --cpus 0 sh leaf
    wait_until cgsched show 3
    cgsched wait 1-2
    echo '{"argv": ["touch", "gathered"], "after_tree": 1}' | cgsched apply -
    cgsched submit --after 4 true
    crash_daemon
    equal "$(field 4 message)" 'waits for task 1, and all that it submits'
    contains "$(cgsched dag)" 'after the tree of 1'
    touch go
    run -1 cgsched wait 4
    equal "$(outcome 4) $(field 4 cause)" 'failed dependency 3'

    wait_until all_are_archived
    crash_daemon
    cgsched submit --after-tree 1 true
    contains "$(field 6 message)" 'what task 1 submitted, some of which did not succeed'
    wait_until all_are_archived
    touch fixed
    equal "$(cgsched retry 3)" 3-6
    cgsched wait 3-6
    [[ -e gathered ]]

    run -2 cgsched run --shell 'cgsched submit --after-tree $CGSCHED_TASK_ID true'
    contains "$output" 'would wait for itself'
}

@test "show names a cycle through --after-tree that a retry has closed" {
    cgsched submit --cpus 0 --shell "$GATE; cgsched submit --hold --after-any 2 true"
    cgsched submit --after-tree 1 true
    cgsched cancel 2
    touch go
    cgsched wait 1
    cgsched retry 2
    cgsched resume 3
    equal "$(field 2 message)" 'deadlocked, as each of these waits for the next: 2 -> 3 -> 2; cancel one of them'
    contains "$(cgsched show 3)" '3 -> 2 -> 3'
    cgsched cancel 2
    cgsched wait 3
}

@test "show names a cycle through --after-tree and a task that is blocked in a wait" {
    cgsched submit --cpus 0 --shell "$GATE; cgsched submit --after 3 true"
    cgsched submit --after-tree 1 true
    cgsched submit --cpus 0 cgsched wait 2
    wait_until eval '[[ $(field 3 message) == "waiting for other tasks"* ]]'
    equal "$(field 2 message)" 'waits for task 1, and all that it submits'
    touch go
    cgsched wait 1
    contains "$(field 2 message)" 'deadlocked, as each of these waits for the next: 2 -> 4 -> 3 -> 2'
}

@test "retry --downstream runs again what follows, in order, and -e keeps the other variables" {
    settings 'history-cache = 0'
    cgsched submit --array 1-2 -e A=a -e B=b --shell 'echo $A$B{} >"$CGSCHED_RESULT"'
    cgsched submit --array 1-2 --input-each 1-2 --shell 'rev "$CGSCHED_INPUT_0" >"$CGSCHED_RESULT"'
    cgsched submit --input 3-4 --shell 'echo $(cat "$CGSCHED_INPUT_0" "$CGSCHED_INPUT_1") $B >"$CGSCHED_RESULT"'
    cgsched run --after 5 true
    wait_until all_are_archived
    run -0 --separate-stderr cgsched retry --downstream -e B=x 2
    equal "$output" 2,4-5
    contains "$stderr" 'spared 6'
    equal "$(cgsched fetch 5)" '1ba 2xa'

    cgsched submit --after 5 --shell "$GATE"
    wait_for_state 7 running
    run -2 cgsched retry --downstream 1
    contains "$output" 'task 7 is downstream, and is running'
    equal "$(field 1 attempt)" 1
    run -2 cgsched set -e A=b 7
}

@test "a retry is refused if it would discard a result that cannot be made again" {
    settings 'history-cache = 0'
    cgsched submit --shell 'echo a >"$CGSCHED_RESULT"'
    cgsched submit --array 1-2 --shell 'echo b{} >"$CGSCHED_RESULT"'
    cgsched submit --array 1-2 --input 1 --input-each 2-3 --shell \
        'cat "$CGSCHED_INPUT_0" "$CGSCHED_INPUT_1" | sort | xargs >"$CGSCHED_RESULT"'
    cgsched wait 4-5
    cgsched clean 3
    wait_until all_are_archived
    for request in 5 4-5 '--downstream 1'; do
        # shellcheck disable=SC2086 # the words are arguments
        run -2 cgsched retry $request
        contains "$output" 'task 5 would lose its result and fail, as its input from task 3 is gone'
    done
    equal "$(field 1 attempt) $(field 4 attempt) $(cgsched fetch 5)" '1 1 a b2'

    cgsched clean 5
    equal "$(cgsched retry --downstream 1)" 1,4
    equal "$(cgsched fetch 4)" 'a b1'
}

@test "a retry goes ahead if a missing input is pure, or is retried with it" {
    cgsched submit --pure --shell 'seq 300000 >"$CGSCHED_RESULT"'
    cgsched submit --shell 'seq 200000 >"$CGSCHED_RESULT"'
    cgsched submit --input 1,2,1 --shell 'xargs cat <"$CGSCHED_INPUTS" | wc -l >"$CGSCHED_RESULT"'
    cgsched wait 3
    cgsched evict 1
    rm "$CGSCHED_DIR/data/$UID/results/000/2.1"
    run -1 cgsched fetch 2
    run -2 cgsched retry 3
    contains "$output" 'name task 2 in the retry too'
    cgsched retry 2-3
    equal "$(cgsched fetch 3) $(field 1 attempt) $(field 3 attempt)" '800000 2 2'
}

@test "a task that has ended shows the limits that it ran with, until a retry takes those of a set" {
    settings 'history-cache = 0'
    limits() { cgsched list --json 1-2 | jq -c 'map([.limits.cpus, .priority, .group])'; }
    cgsched submit --hold --array 1-2 --cpus 0.5 --shell 'echo {} $CGSCHED_CPUS'
    cgsched resume 1
    cgsched wait 1
    cgsched set --cpus 0.2 1-2
    cgsched set --cpus 0.25 --priority 3 --group new 1-2
    equal "$(limits)" '[[0.5,0,"new"],[0.25,3,"new"]]'
    crash_daemon
    cgsched resume 2
    wait_until all_are_archived
    equal "$(limits)" '[[0.5,0,"new"],[0.25,3,"new"]]'
    cgsched retry 1
    cgsched wait 1
    equal "$(limits) $(cgsched logs 1)" '[[0.25,3,"new"],[0.25,3,"new"]] 1 0.25'
}

@test "a retry reaches no other user's finished work, and no administrator sets a user's variables" {
    share
    as "$ANN" submit true
    as "$BOB" submit --after 1 true
    as "$BOB" wait 2
    equal "$(as "$ANN" retry --downstream 1)" 1
    as "$ANN" wait 1
    run -2 cgsched retry --all-users -e A=b 1
    contains "$output" 'only its owner'
}

has_runs() {
    (($(wc -l <runs) >= $1))
}

@test "each run of a recurring task gets the defaults of its day, and what an administrator set" {
    local rules=("admin-group = $LAB" '[queue.closed]' 'users = root')
    share 'max-time = 2h' 'default-mem = 200M' "${rules[@]}" '[queue.small]' 'mem = 100M'
    run -2 as "$ANN" submit --every 1d --queue small true
    contains "$output" 'could never start'
    run -0 as "$ANN" submit --hold --every 1d --signal USR1 true
    equal "$output" 1
    as "$ANN" submit --hold --every 1d --time 2h true
    as "$ANN" submit --hold --every 1d --mem auto true
    in_lab "$BOB" submit --hold --every 1d --queue closed true
    cgsched set --all-users --queue closed --time 3h 3
    settings 'max-time = 1h' 'max-mem = 100M' "${rules[@]}"
    cgsched reload
    cgsched resume --all-users 1-4

    has_run() { [[ $(field "$1" last_run) != null ]]; }
    for series in 1:3600 3:10800 4:3600; do
        wait_until has_run "${series%:*}"
        equal "$(field "$(field "${series%:*}" last_run)" limits.time)" "${series#*:}"
    done
    contains "$(field 2 message)" 'was refused: --time 2h is over the max-time'
}

@test "--every goes on after a failure and a crash, is paused, and is cancelled with its run" {
    touch runs
    local series=(--every 1s --key tick --name tick --shell 'echo $CGSCHED_TASK_ID >>runs; [ -e stay ] && sleep 999')
    cgsched submit "${series[@]}"
    wait_until has_runs 1
    crash_daemon
    equal "$(cgsched submit "${series[@]}")" 1
    wait_until has_runs 2
    equal "$(outcome 2) $(field 2 parent)" 'failed exit 1'
    contains "$(cgsched list)" 'runs every 1s'
    contains "$(cgsched logs 1 2>&1)" 'for the last: cgsched logs'

    cgsched pause 1
    run -1 cgsched wait --all
    local last
    last=$(field 1 last_run)
    touch stay
    cgsched resume 1
    wait_until has_runs "$last"
    equal "$(field 1 message)" "runs every 1s; its last run, task $((last + 1)), is under way"
    cgsched cancel 1
    equal "$(outcome $((last + 1)))" 'cancelled cancel'
}

@test "--every counts from --begin in the submitter's zone, and refuses what cannot recur" {
    cgsched start
    echo '{"argv": ["true"], "every": "1d", "begin": "03:00"}' | TZ=Asia/Kathmandu cgsched apply -
    equal "$(TZ=Asia/Kathmandu date -d "@$(field 1 next_run_at)" +%R)" 03:00
    cgsched set --every 7d 1
    equal "$(field 1 every)" 604800
    run -2 cgsched submit --after 1 true
    contains "$output" 'is never done'
    run -2 cgsched submit --every 1d --array 1-2 echo {}
    run -2 cgsched submit --every 0 true
    run -2 cgsched submit --every 1M true
    contains "$output" 'minutes or months'
    run -2 cgsched submit --every 1d --wait true
    TZ=$PWD/zone run -2 cgsched submit --every 1d true
    cgsched submit --hold true
    run -2 cgsched set --every 1d 2
}

# next_run_is_at ID HH:MM: once its first run, which is overdue, has been submitted.
next_run_is_at() {
    local next
    next=$(field "$1" next_run_at)
    ((${next%.*} > EPOCHSECONDS)) && [[ $(date -d "@$next" +%R) == "$2" ]]
}

@test "a first time that summer time skips leaves a series its hour, from submit, apply and set" {
    # This zone has had no summer time since, so the test holds on any day.
    local -x TZ=America/Mexico_City
    local skipped='2022-04-03 02:30' id
    cgsched submit --every 7d --begin "$skipped" true
    equal "$(date -d "@$(field 1 begin)" +%R)" 03:30
    wait_until next_run_is_at 1 02:30
    id=$(jq -nc --arg begin "$skipped" '{argv: ["true"], every: "7d", $begin}' | cgsched apply -)
    wait_until next_run_is_at "$id" 02:30
    cgsched set --begin '2022-04-03 03:30' 1
    wait_until next_run_is_at 1 03:30
    cgsched set --begin "$skipped" 1
    wait_until next_run_is_at 1 02:30
}

@test "a C program declares files, follows a tree, retries downstream and starts a series" {
    echo one >in
    cgsched start
    "$BUILD_DIR/tests/programs/run-pipeline"
    equal "$(xargs <gathered)" 'one one again'
    equal "$(field 3 up_to_date) $(field 4 every) $(field 4 next_run_at)" '1 86400 4000000000'
}
