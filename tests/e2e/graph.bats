#!/usr/bin/env bats
# Dependencies, tasks that submit and wait for tasks, and changes that are made as one.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

# Each test begins with one CPU.
setup() {
    scheduler_setup
    settings 'cpus = 1' 'mem = 1G' '[resources]' 'licence = 4'
}

@test "recursive Fibonacci finishes on one CPU" {
    cgsched submit "$SOURCE_ROOT/examples/fibonacci.sh" 6
    equal "$(cgsched fetch 1)" 8
    equal "$(cgsched list --json --state "done" | jq length)" 25
    equal "$(used cpus)" 0
}

@test "the caller is known by its cgroup, whatever its environment says" {
    cgsched submit --hold true
    cgsched run -- env CGSCHED_TASK_ID=1 cgsched submit --hold true
    CGSCHED_TASK_ID=2 cgsched submit --hold true
    equal "$(each .parent)" "null null 2 null"
    CGSCHED_TASK_ID=1 run -2 cgsched cancelled
}

@test "a task reads the graph" {
    cgsched submit --shell "$GATE; cgsched dag --json >graph"
    cgsched submit --after 1 true
    cgsched submit --input 1 --after-any 2 true
    release 1
    cgsched wait 1-3
    equal "$(jq -c . graph)" '{"1":[2,3],"2":[3],"3":[]}'
}

@test "a wait for oneself or for what is downstream is refused, with the path" {
    run -2 cgsched run -- cgsched wait 1
    contains "$output" "cannot wait for itself: 1 -> 1"
    run -2 cgsched run --shell 'cgsched submit --after 2 true; cgsched submit --after 3 true; cgsched fetch 4'
    contains "$output" "downstream"
    contains "$output" "2 -> 4 -> 3 -> 2"
}

@test "of two tasks that wait for each other, the second is refused" {
    cgsched submit -c 0 --shell "$GATE; cgsched wait 2"
    cgsched submit -c 0 --shell "$GATE; cgsched wait 1 2>refusal; echo \$? >code"
    release 1
    blocked 1
    release 2
    cgsched wait 1 2
    equal "$(<code)" 2
    contains "$(<refusal)" "cycle of waits: 2 -> 1 -> 2"
}

@test "of four holders that each wait for a child, the last is refused, and the rest finish" {
    cgsched submit -c 0 --array 1-4 --resource licence=1 --shell \
        "$BEGIN; $GATE;" 'cgsched wait "$(cgsched submit --resource licence=1 true)"'
    started 1 2 3 4
    for id in 1 2 3; do
        release "$id"
        blocked "$id"
    done
    release 4
    cgsched wait 1-3
    equal "$(field 4 exit_code)" 2
    contains "$(cgsched logs --stderr 4)" "can never fit"
}

@test "a blocked task gives back its CPU but not its memory, and takes it again when it wakes, even from a full pool" {
    cgsched submit --hold -c 0 true
    cgsched submit --mem 100M --shell "cgsched wait 1; $BEGIN; $GATE"
    blocked 2
    equal "$(used cpus) $(used memory)" "0 104857600"

    gated
    started 3
    cgsched resume 1
    started 2
    equal "$(used cpus)" 2
    cgsched submit true
    cgsched run -c 0 true
    equal "$(states)" "done running running ready done"
}

@test "run inside a task lends its CPU to the child" {
    equal "$(cgsched run -- cgsched run -- cgsched run -- echo deep)" deep
    equal "$(each .parent)" "null 1 2"
}

@test "a task gives CPUs back, and waits to take them again" {
    cgsched submit --shell "cgsched resize --cpus 0.25; $GATE; $BEGIN; cgsched resize --cpus 1; cgsched resources --json >held"
    gated -c 0.75
    started 2
    release 1
    started 1
    blocked 1
    test ! -e held
    release 2
    cgsched wait 1
    equal "$(jq .cpus.used held)" 1
    run -2 cgsched run -- cgsched resize --cpus 2
}

@test "each kind of edge gives the same outcome before and after its task has ended" {
    cgsched submit --hold true
    cgsched submit --hold false
    cgsched submit --hold true
    follow() {
        for edge in after after-any after-fail; do
            for id in 1 2 3; do cgsched submit "--$edge" "$id" true; done
        done
    }
    follow
    cgsched cancel 3
    cgsched resume 1 2
    run -1 cgsched wait 1-12
    follow
    run -1 cgsched wait --all
    expected="done dependency dependency done done done skipped done skipped"
    equal "$(states 4-12)" "$expected"
    equal "$(states 13-21)" "$expected"
    cgsched wait 10
}

@test "--after-each fails only the dependent of a bad sample, and waits for no other" {
    cgsched submit -c 0 --array 0-2 --shell "[ {} != 2 ] || $GATE; [ {} != 1 ]"
    cgsched submit --array 0-2 --after-each 1-3 true
    wait_for_states "done failed running done dependency waiting"
    run -2 cgsched submit --array 0-3 --after-each 1-3 true
}

@test "one bad sample of 50,000 touches one dependent" {
    cgsched drain
    cgsched submit --array 1-50000 true
    cgsched submit --array 1-50000 --input-each 1-50000 true
    cgsched cancel 777
    equal "$(each .id --state failed)" 50777
}

@test "the pipeline example adds up, or names the bad line and runs its handler" {
    equal "$("$SOURCE_ROOT/examples/pipeline.sh" 1 2 3)" 14
    test ! -e pipeline.failed
    run -1 "$SOURCE_ROOT/examples/pipeline.sh" 1 two 3
    contains "$output" "task 10"
    test -e pipeline.failed
    cgsched wait 12 14
}

@test "--after takes 10,000 ids, and none that never existed" {
    cgsched drain
    cgsched submit --array 1-20000 true
    cgsched submit --after-any "$(seq -s, 1 2 19999)" true
    cgsched submit --after "$(seq -s, 1 2 19999)" true
    equal "$(states 20001 20002)" "waiting waiting"
    cgsched cancel 1-19998 >/dev/null
    equal "$(states 20001 20002)" "waiting dependency"
    cgsched undrain
    cgsched wait 20001
    run -2 cgsched submit --after 20003 true
    contains "$output" 20003
}

@test "the dependent of a failure that was cleaned away never starts" {
    run -1 cgsched run false
    cgsched submit --hold --after 1 touch ran
    cgsched clean 1
    run -2 cgsched submit --after 1 touch ran
    cgsched retry 2
    run -1 cgsched wait 2
    equal "$(states 2)" dependency
    test ! -e ran
}

@test "sixteen clients fetch one task, before and after it ends" {
    cgsched submit --shell "$GATE; echo answer >\$CGSCHED_RESULT"
    for i in {1..16}; do
        background cgsched fetch 1 >"out$i"
        if ((i == 8)); then
            release 1
            cgsched wait 1
        fi
    done
    wait "${BACKGROUND_PIDS[@]}"
    equal "$(cat out* | uniq -c | xargs)" "16 answer"
}

@test "apply changes all or nothing, on the conditions that it states" {
    cgsched drain
    cgsched submit true
    cgsched submit true
    cat >steps <<'END'
{"op": "cancel", "ids": 1}
{"op": "set", "ids": 2, "changes": {"priority": 5}}
{"label": "first", "argv": ["true"]}
{"argv": ["true"], "after": "first"}
END
    for last in '{"op": "expect", "ids": 1, "state": "running"}' '{"argv": ["true"], "cpus": 2}' \
        '{"argv": ["true"], "after": "nobody"}' '{"op": "cancel", "ids": 99}'; do
        run -2 cgsched apply <(cat steps - <<<"$last")
        equal "$(each '"\(.state):\(.priority // 0)"')" "ready:0 ready:0"
    done
    cgsched apply <(cat steps - <<<'{"op": "expect", "ids": 1, "state": "ready"}')
    equal "$(each '"\(.id):\(.state):\(.priority // 0)"')" "1:cancelled:0 2:ready:5 3:ready:0 4:waiting:0"
}

@test "a cancel and a retry go down a chain of 100,000" {
    cgsched drain
    awk 'BEGIN {
        print "{\"label\": \"t1\", \"argv\": [\"true\"]}"
        for (i = 2; i <= 100000; i++)
            printf "{\"label\": \"t%d\", \"argv\": [\"true\"], \"after\": \"t%d\"}\n", i, i - 1
    }' >chain
    cgsched apply chain >/dev/null
    equal "$(cancel_rows 1)" "1:ready:true"
    equal "$(each '"\(.reason) \(.cause)"' 100000)" "dependency 1"
    equal "$(cgsched retry --json 1 | jq length)" 100000
    equal "$(states 1 100000)" "ready waiting"
}

@test "the C example takes the first success, on one CPU as a task too" {
    answer='echo 42 >$CGSCHED_RESULT'
    equal "$("$BUILD_DIR/examples/race" false "$answer" 'sleep 999')" 42
    wait_for_states "failed done cancelled"
    equal "$(cgsched run "$BUILD_DIR/examples/race" "$answer")" 42
    run -1 "$BUILD_DIR/examples/race" false false
    equal "$output" "none succeeded"
}

@test "a future is no wait: its task keeps the CPU, and can be waited for" {
    cgsched submit -c 0 --shell "$GATE; cgsched wait --timeout 100ms 2; echo \$? >code"
    cgsched submit -o registered "$BUILD_DIR/tests/programs/await-future" 1
    wait_for_file registered
    equal "$(used cpus)" 1
    release 1
    cgsched wait 1 2
    equal "$(<code)" 124
}

@test "the split of docs/guides/graphs.md applies only while task 7 is ready" {
    cgsched drain
    cgsched submit --array 1-7 true
    sed -n '/^```json$/,/^```$/{/^```/!p}' "$SOURCE_ROOT/docs/guides/graphs.md" >steps
    cgsched apply steps
    run -2 cgsched apply steps
    equal "$(states 7-10) $(field 10 inputs)" "cancelled ready ready waiting 8-9"
    equal "$(cgsched list --json --all | jq length)" 10
}
