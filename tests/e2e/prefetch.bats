#!/usr/bin/env bats
# Sweeps of tasks so brief that their starts are prefetched, and their empty logs reused.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

NOTE='echo $CGSCHED_TASK_ID >>ledger'

setup() {
    scheduler_setup
    settings 'cpus = 1' 'send-ahead = 1m'
}

# burst ACTION [OPTION...]: 30 tasks note their ids, one at a time. The first that finds a later one
# prefetched (its cgroup exists) writes its id to the file `first` and does ACTION.
burst() {
    echo "$(cgsched info --json | jq -r '"\(.pid) \(.keeper_pid)"') $(trees_folder)" >daemon
    cgsched submit --array 1-30 "${@:2}" --shell "$NOTE; read -r pid keeper trees <daemon
        [ -d \"\$trees/\$((CGSCHED_TASK_ID + 3)).1\" ] && [ ! -e first ] || exit 0
        echo \$CGSCHED_TASK_ID >first; $1"
    wait_for_file first
    FIRST=$(<first)
}

ran_in_order() {
    diff ledger <(seq "$1")
}

@test "one slot runs a burst in order and one at a time, across gaps and folders of logs" {
    cgsched submit --hold --array 1-1040 --shell "$NOTE"
    cgsched cancel "1-959,$(seq -s, 961 2 1039)"
    cgsched resume --all
    cgsched wait 1040
    diff ledger <(seq 960 2 1040)
    cgsched list --all --state "done" --json | jq -e '. as $all | all(range(1; length);
        $all[.].started_at >= $all[. - 1].ended_at and $all[.].attempt == 1)'
}

@test "with send-ahead = 0 no task has a cgroup before its turn" {
    settings 'cpus = 1' 'send-ahead = 0'
    tasks=$(trees_folder)
    cgsched submit --array 1-30 -- sh -c '[ ! -d "$0/$((CGSCHED_TASK_ID + 1)).1" ]' "$tasks"
    cgsched wait 1-30
}

@test "no task starts after the failure that reaches --max-failures" {
    burst 'exit 1' --max-failures 1
    run -1 cgsched wait 1-30
    ran_in_order "$FIRST"
    equal "$(field $((FIRST + 1)) started_at)" null
}

@test "what a task leaves behind is dead before the next starts" {
    burst 'exec 9>lock; flock 9; sleep 999 &'
    cgsched wait 1-30
    ran_in_order 30
    flock --nonblock lock true
    cgsched list --all --json | jq -e ".[$FIRST].started_at >= .[$FIRST - 1].ended_at"
}

@test "a task of higher priority is the next to start" {
    burst "cgsched submit --priority 1 --shell 'echo urgent >>ledger'"
    cgsched wait 1-30
    equal "$(sed -n "$((FIRST + 1))p" ledger)" urgent
    sed -i /urgent/d ledger
    ran_in_order 30
}

@test "a drain holds back the prefetched tasks" {
    burst 'cgsched drain'
    cgsched wait "$FIRST"
    wait_until says $((FIRST + 1)) drained
    ran_in_order "$FIRST"
    equal "$(used cpus)" 0
    cgsched undrain
    cgsched wait 1-30
    ran_in_order 30
}

@test "a prefetched task that is cancelled never runs" {
    burst 'cgsched cancel $((CGSCHED_TASK_ID + 2))'
    run -1 cgsched wait 1-30
    equal "$(field $((FIRST + 2)) started_at)" null
    diff ledger <(seq 30 | grep -vx $((FIRST + 2)))
}

@test "a crash of the daemon neither repeats a prefetched task nor starts it early" {
    burst "kill -KILL \$pid; $GATE"
    cgsched start
    wait_until says $((FIRST + 1)) "needs 1 CPU"
    ran_in_order "$FIRST"
    release "$FIRST"
    cgsched wait 1-30
    ran_in_order 30
}

@test "a crash of the keeper repeats no task, and loses prefetched ones only with their cgroups" {
    burst 'kill -KILL $keeper'
    cgsched wait 1-30 || cgsched list --all --json | jq -e 'all(.state == "done" or .reason == "lost")'
    # systemd removes the scope once it is empty, and with it the proof that they never began.
    read -r _ _ trees <daemon
    [[ -d $trees ]] && unproven=0 || unproven=4
    cgsched list --all --json | jq --argjson first "$FIRST" --argjson unproven "$unproven" '.[] |
        select(.id <= $first or .id > $first + $unproven or
            (.message // "" | contains("sent ahead") | not)) | .id' >ran
    diff ledger ran
}

@test "a stop recalls the prefetched starts" {
    burst "cgsched stop; echo >stopped; $GATE"
    wait_for_file stopped
    equal "$(sqlite3 "$CGSCHED_DIR/store.db" 'SELECT max(id) FROM tasks WHERE attempts > 0')" "$FIRST"
    release "$FIRST"
    cgsched start
    cgsched wait 1-30
    ran_in_order 30
}

@test "each task's output stays its own among silent tasks, which leave no file" {
    cgsched submit --array 1-60 --shell 'n=$CGSCHED_TASK_ID
        [ $((n % 7)) != 0 ] || echo "out $n"; [ $((n % 11)) != 0 ] || echo "err $n" >&2'
    cgsched wait 1-60
    cd "$CGSCHED_DIR/data/$UID/logs/000"
    no_empty_file() { [[ -z $(find . -type f -empty) ]]; }
    wait_until no_empty_file
    diff <(grep -H '' -- * | sort) <({
        seq 7 7 60 | sed 's/.*/&.1.out:out &/'
        seq 11 11 60 | sed 's/.*/&.1.err:err &/'
    } | sort)
}

@test "where affinity enforces --cpus, a prefetched task has one core, and has it to itself" {
    (($(nproc) >= 2)) || skip "takes two cores"
    settings 'cpus = 2' 'send-ahead = 1m'
    [[ $(cgsched info --json | jq -r .enforced.cpu) == affinity ]] || skip "cpu controller is on"
    # One that leaves a process behind does not pass its slot on: the daemon fills that.
    cgsched submit --array 1-60 --cpus 1 --linger 0 -- sh -ec '
        core=$(sed -n "s/^Cpus_allowed_list:\s*//p" /proc/self/status)
        mkdir "core-$core"
        echo "$core" >>cores
        [ ! -d "$0/$((CGSCHED_TASK_ID + 4)).1" ] || touch prefetched
        [ $((CGSCHED_TASK_ID % 7)) != 0 ] || { sleep 999 & }
        rmdir "core-$core"' "$(trees_folder)"
    cgsched wait 1-60
    [[ -e prefetched ]]
    equal "$(grep -cx '[0-9]*' cores) $(sort -u cores | wc -l)" "60 2"
    equal "$(cgsched list --all --json | jq -c 'map(.enforced.cpu) | unique')" '["affinity"]'
}
