#!/usr/bin/env bats
# Ended tasks that have left the daemon's memory are read from the store, and behave as before.
# shellcheck disable=SC2016,SC2154

load helpers

setup() {
    scheduler_setup
    settings 'history-cache = 0'
}

in_memory_is() {
    [[ $(cgsched info --json | jq .submits_in_memory) == "$1" ]]
}

# Waits until only this many submits are in memory; none by default.
archived() {
    wait_until in_memory_is "${1:-0}"
}

ids_of() {
    cgsched list --json "$@" | jq -r 'map(.id) | join(" ")'
}

# one_offs COUNT [JQ_MEMBERS]: queues that many held tasks, each a submit of its own.
one_offs() {
    seq "$1" | jq -c "{argv: [\"true\"], hold: true, name: \"n\(.)\"} + {${2:-}}" | cgsched apply - >/dev/null
}

store_is_under() {
    (($(cat "$CGSCHED_DIR"/store.db{,-wal} | wc -c) < $1))
}

@test "a record, its logs and its result are the same in memory, archived and after a restart" {
    settings
    cgsched submit -n 'n{x}' -g g --grid x=1,2,3 --shell 'echo out {x}; echo {x} >$CGSCHED_RESULT; [ {x} != 2 ]'
    cgsched submit --input-each 1-3 -a 1-3 --shell 'head -c 100000 /dev/zero >$CGSCHED_RESULT'
    cgsched submit --after 5 -- true
    cgsched submit --after-fail 2 --retries 1 --retry-delay 0 -- false
    cgsched submit --hold --after-any 1-8 -- true
    run -1 cgsched wait 1-8
    describe() {
        cgsched list --json 1-8
        cgsched dag --json
        cgsched logs 1-3
        cgsched fetch 1 3 4 6 | sha256sum
        cgsched wait --json 1-8 || true
        cgsched list 1-8
    }
    describe >before 2>&1
    contains "$(cat before)" "it depends on task 2, which failed"

    cgsched cancel 9
    settings 'history-cache = 0'
    for _ in archived restarted; do
        cgsched stop
        archived
        describe 2>&1 | diff before -
    done
}

@test "every filter selects among archived and unfinished tasks alike" {
    cgsched submit -n alpha -g one -- true
    cgsched submit -n 'beta-{}' -g two -a 1-3 --shell '[ {} != 2 ]'
    cgsched submit --hold -n alpha -g two -- true
    cgsched submit -n gamma -t 0.01s -- sleep 60
    run -1 cgsched wait 1-4 6
    archived 1
    equal "$(ids_of --name alpha)" "1 5"
    equal "$(ids_of --name 'beta-[13]')" "2 4"
    equal "$(ids_of --group two)" "2 3 4 5"
    equal "$(ids_of --state failed)" "3 6"
    equal "$(ids_of --state failed,paused 3-5)" "3 5"
    equal "$(ids_of --reason timeout)" 6
    equal "$(ids_of --until 1d)" ""
    equal "$(ids_of --since 1d)" "1 2 3 4 5 6"
    contains "$(cgsched list)" "3 done"
    contains "$(cgsched metrics)" 'state="failed"} 2'
    in_memory_is 1
}

@test "pages of a long history have each task once, in order" {
    one_offs 3000
    cgsched submit --hold -a 1-40000 true
    one_offs 10
    cgsched cancel 1-1499 1501-43005 >/dev/null
    archived 6
    cgsched list --csv | cut -d, -f1 | tail -n +2 | tr -d '\r' | cmp - <(seq 43010)
    equal "$(ids_of --name 'n299?')" "$(seq -s ' ' 2990 2999)"
    contains "$(cgsched list)" "43004 cancelled"
}

@test "the pages of a large sweep are the same once it is archived" {
    cgsched submit --hold --array 1-12000 echo {}
    cgsched cancel 3000-7000 >/dev/null
    cgsched cancel 2-12000 >/dev/null
    cgsched list --csv 2-12000 >before
    cgsched cancel 1
    archived
    cgsched list --csv 2-12000 | cmp - before
    equal "$(cut -d, -f1,4,5 before | sed -n '2p; $p' | xargs)" '2,2,cancelled 12000,12000,cancelled'
    equal "$(cgsched retry --hold 12000) $(field 11999 state)" '12000 cancelled'
}

@test "a retry revives archived dependents, however far down" {
    cgsched submit --shell 'test -e ok'
    cgsched submit --after 1 -a 1-2 true
    cgsched submit --after-each 2-3 -a 1-2 true
    cgsched submit --after 5 --shell 'echo ran'
    run -1 cgsched wait 1-6
    archived
    touch ok
    equal "$(cgsched retry 1)" 1-6
    cgsched wait 1-6
    equal "$(cgsched logs 6)" ran
}

@test "a task that is requeued after a soft cancel gets its dependents back" {
    cgsched submit --shell 'echo >started; until [ -e go ]; do sleep 0.02; done'
    cgsched submit --after 1 true
    cgsched submit --after 2 true
    wait_for_file started
    cgsched cancel --soft 1
    wait_for_state 3 failed
    cgsched run true
    archived 3
    cgsched cancel --requeue 1
    touch go
    cgsched wait 1-3
}

@test "a new task can follow archived ones, and read their results" {
    cgsched submit --shell 'echo 6 >$CGSCHED_RESULT'
    cgsched submit false
    run -1 cgsched wait 1-2
    archived
    equal "$(cgsched run --input 1 --shell 'cat $CGSCHED_INPUT_0')" 6
    run -1 cgsched wait "$(cgsched submit --after 2 true)"
    equal "$(outcome 4)" "failed dependency"
    archived
    echo '{"op": "expect", "ids": "1", "state": "done"} {"argv": ["true"], "after": "1"}' | jq -c . | cgsched apply -
    run -2 cgsched apply - <<<'{"op": "expect", "ids": "1-2", "state": "done"}'
    contains "$output" "task 2 is failed"
}

@test "an archived task that is done still holds its key" {
    sweep() { cgsched submit --key 'k{x}' --grid "x=$1" --shell '[ {x} != 2 ]'; }
    sweep 1,2,3
    run -1 cgsched wait 1-3
    archived
    equal "$(sweep 1,2,3,4)" "1,4,3,5"
    run -1 cgsched wait 4-5
    archived
    run -2 cgsched submit --key k3 -- echo other
    contains "$output" "belongs to task 3"
    cgsched clean 1
    equal "$(sweep 1)" 6
}

@test "a retried task gets its key back from a later one that failed, in memory or archived" {
    keyed() { cgsched submit --key "$1" --shell "until [ -e $1 ]; do [ -e $1.waits ] || exit; sleep 0.02; done"; }
    for cache in 4M 0; do
        cgsched stop
        settings "history-cache = $cache"
        first=$(keyed "$cache")
        run -1 cgsched wait "$first"
        run -1 cgsched wait "$(keyed "$cache")"
        [[ $cache != 0 ]] || archived
        touch "$cache.waits"
        cgsched retry "$first"
        equal "$(keyed "$cache")" "$first"
        touch "$cache"
        cgsched wait "$first"
        equal "$(keyed "$cache")" "$first"
        cgsched clean $((first + 1))
        equal "$(keyed "$cache")" "$first"
    done
}

@test "clean spares what an archived task needs, and in the end leaves no row" {
    cgsched submit --shell 'echo 1 >$CGSCHED_RESULT'
    cgsched submit --pure --input 1 --shell 'cat $CGSCHED_INPUT_0 >$CGSCHED_RESULT'
    cgsched submit --shell 'cgsched wait $(cgsched submit true)'
    cgsched wait 1-3
    cgsched submit --after 3 true
    cgsched wait 4-5
    archived
    equal "$(cgsched clean 1 3 2>/dev/null)" 3
    archived
    equal "$(field 5 'after')" 3
    run cgsched show 3
    contains "$output" "task 3 has been cleaned away"

    cgsched evict 2
    archived
    equal "$(cgsched fetch 2)" 1
    cgsched clean
    archived
    cgsched stop
    for table in batches tasks spans environments live history links keys; do
        equal "$table $(sqlite3 "$CGSCHED_DIR/store.db" "SELECT count(*) FROM $table")" "$table 0"
    done
}

@test "a wait follows an archived task that is retried meanwhile" {
    cgsched submit --shell 'test -e ok'
    cgsched submit --hold true
    run -1 cgsched wait 1
    archived 1
    background cgsched wait 1-2
    local waiter=$!
    waits() { [[ $(cat "/proc/$waiter/wchan") == *poll* ]]; }
    wait_until waits
    touch ok
    cgsched retry 1
    cgsched wait 1
    cgsched resume 2
    wait "$waiter"
}

@test "the quota evicts archived results, the least recently used first" {
    settings 'history-cache = 0' 'result-quota = 250K'
    produce() { cgsched wait "$(cgsched submit --pure --shell 'head -c 100K /dev/zero >$CGSCHED_RESULT')"; }
    produce
    produce
    cgsched fetch 1 >/dev/null
    archived
    produce
    is_evicted() { [[ $(field "$1" result.present) == false ]]; }
    wait_until is_evicted 2
    equal "$(field 1 result.present) $(field 3 result.present)" "true true"
    archived
    equal "$(cgsched info --json | jq .result_bytes)" 204800
}

@test "archived tasks expire, and their logs go, but for those that are kept" {
    cgsched submit echo one
    cgsched submit echo two
    cgsched wait 1-2
    cgsched keep 2
    archived
    cgsched stop
    settings 'history-cache = 0' 'keep-history = 0.1s'
    only_kept() { [[ $(ids_of --all) == 2 ]]; }
    wait_until only_kept
    equal "$(cgsched logs 2)" two
    one_log() { [[ $(find "$CGSCHED_DIR/data" -path '*logs*' -type f -size +0 | wc -l) == 1 ]]; }
    wait_until one_log
}

@test "a reload of keep-history holds at once, and 0 keeps every task" {
    reload_with() {
        settings 'history-cache = 0' "keep-history = $1"
        cgsched reload
    }
    cgsched run true
    cgsched submit --hold true
    cgsched keep 2
    cgsched cancel 2
    reload_with 0.1s
    only_second() { [[ $(ids_of --all) == 2 ]]; }
    wait_until only_second

    reload_with 0
    cgsched keep --release 2
    cgsched run --begin 0.3s true
    equal "$(ids_of --all)" "2 3"
}

@test "a reload of default-grace holds for tasks in memory and archived alike" {
    cgsched run true
    cgsched submit --hold true
    cgsched submit --hold --grace 5s true
    archived 2
    settings 'history-cache = 0' 'default-grace = 1h'
    cgsched reload
    cgsched wait "$(cgsched submit true)"
    archived 2
    equal "$(cgsched list --all --json | jq -r 'map(.limits.grace) | join(" ")')" "3600 3600 5 3600"
    cgsched retry --hold 4
    equal "$(field 4 limits.grace)" 3600
}

@test "each attempt's usage is kept" {
    cgsched submit --retries 40 --retry-delay 0 --shell 'seq 20000 | sort >/dev/null; false'
    run -1 cgsched wait 1
    archived
    equal "$(cgsched show --json 1 | jq '[.history[] | select(.cpu_seconds > 0)] | length')" 40
}

@test "the store shrinks after clean" {
    one_offs 2000 'environ: ["A=\(.)" + "x" * 3000]'
    cgsched cancel --all >/dev/null
    archived
    run -1 store_is_under 6000000
    cgsched clean >/dev/null
    wait_until store_is_under 300000
}

@test "a crash during an archival loses nothing" {
    CGSCHED_CRASH=store-before-archival cgsched start
    local pid
    pid=$(daemon_pid)
    cgsched submit --shell 'echo 7 >$CGSCHED_RESULT'
    wait_until is_gone "$pid"
    equal "$(cgsched fetch 1)" 7
    archived
    equal "$(cgsched list --json --all | jq length)" 1
}

@test "damage among archived tasks is named, and other tasks go on" {
    cgsched run true
    cgsched run true
    archived
    cgsched stop
    sqlite3 "$CGSCHED_DIR/store.db" 'UPDATE tasks SET exit_code = 1 WHERE id = 1'
    run -125 cgsched show 1
    contains "$output" "damaged where it keeps ended tasks: row 1 of its tasks fails its checksum"
    equal "$(outcome 2)" "done exit"
    cgsched run true
}

@test "a cancel that takes several slices fails no dependent and starts none of its tasks" {
    cgsched start --cpus 1
    cgsched submit --shell 'echo >started; exec sleep 60'
    cgsched submit -a 1-100000 --shell 'echo >>ran'
    cgsched submit --after 2-100001 -a 1-100000 true
    wait_for_file started
    cgsched cancel --all >/dev/null
    [[ ! -e ran ]]
    equal "$(ids_of --state done,failed)" ""
    contains "$(cgsched list)" "200001 cancelled"
}

@test "a submit and a failure that take several turns are complete when they are answered" {
    cgsched submit --hold true
    cgsched submit --hold --after 1 -a 1-200000 true
    contains "$(cgsched list)" "200001 paused"
    cgsched cancel 1
    contains "$(cgsched list)" "200000 failed"
}

@test "an apply with many steps selects by name, prefix and group as single requests do" {
    one_offs 300 'group: "g\(. % 100)"'
    cgsched submit --hold -n 'n{}' -a 1-20 true
    {
        seq 1 6 | jq -c '{op: "set", name: "n\(.)", changes: {priority: .}}'
        seq 1 6 | jq -c '{op: "set", group: "g\(.)", changes: {retries: .}}'
        echo '{"op": "cancel", "name": "n2?"}'
        echo '{"op": "cancel", "name": "*99", "ids": "150-320"}'
    } | cgsched apply - >steps
    equal "$(sed -n '6p;12,$p' steps)" $'6,306\n6,106,206\n20-29,320\n199,299'
    equal "$(field 306 priority) $(field 6 priority) $(field 6 limits.retries)" "6 6 6"
}

@test "an apply whose reply is lost is answered the same way again" {
    CGSCHED_CRASH=daemon-before-reply cgschedd --dir "$CGSCHED_DIR" --background
    cat >plan <<'EOF'
{"label": "a", "argv": ["true"], "hold": true}
{"argv": ["true"], "hold": true}
{"argv": ["true"], "array": "1-3", "after": "a"}
{"op": "cancel", "name": "none"}
{"argv": ["true"], "hold": true}
EOF
    equal "$(cgsched apply plan)" $'1 a\n2\n3-5\n-\n6'
    equal "$(ids_of --all)" "1 2 3 4 5 6"
}
