#!/usr/bin/env bats
# Sweeps of tasks so brief that their starts are sent ahead, and their empty logs handed on.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

NOTE='echo $CGSCHED_TASK_ID >>ledger'

# burst COUNT ACTION [OPTION...]: each task notes its id, one at a time. The first that finds a
# later one on standby, by its cgroup, writes its id to the file `first` and does ACTION.
burst() {
    settings 'cpus = 1'
    local tasks
    tasks=$(cgsched info --json | jq -r .cgroup)/tasks
    daemon_pid >daemon
    cgsched submit --array "1-$1" "${@:3}" --shell "$NOTE
        [ -d '$tasks/'\$((CGSCHED_TASK_ID + 3)).1 ] && [ ! -e first ] || exit 0
        echo \$CGSCHED_TASK_ID >first; $2"
    wait_until line_formed "$1"
    [[ -s first ]] || skip "no task was brief here, so none was sent ahead"
    FIRST=$(<first)
}

line_formed() {
    [[ -s first ]] || grep -qsx "$1" ledger
}

ran_in_order() {
    diff ledger <(seq "$1")
}

@test "one slot runs a burst in order and one at a time, across folders of logs" {
    burst 1100 :
    cgsched wait 1-1100
    ran_in_order 1100
    cgsched list --all --json | jq -e '. as $all | all(range(1; length);
        $all[.].started_at >= $all[. - 1].ended_at and $all[.].attempt == 1)'
}

@test "no task starts after the failure that reaches --max-failures" {
    burst 300 'exit 1' --max-failures 1
    run -1 cgsched wait 1-300
    ran_in_order "$FIRST"
    equal "$(field $((FIRST + 1)) started_at)" null
}

@test "what a task leaves behind is dead before the next starts" {
    burst 300 'exec 9>lock; flock 9; sleep 999 &'
    cgsched wait 1-300
    ran_in_order 300
    flock --nonblock lock true
    cgsched list --all --json | jq -e ".[$FIRST].started_at >= .[$FIRST - 1].ended_at"
}

@test "a task of higher priority is the next to start" {
    burst 300 "cgsched submit --priority 1 --shell 'echo urgent >>ledger'"
    cgsched wait 1-301
    equal "$(sed -n "$((FIRST + 1))p" ledger)" urgent
    sed -i /urgent/d ledger
    ran_in_order 300
}

@test "a drain holds back the tasks that were sent ahead" {
    burst 300 'cgsched drain'
    cgsched wait "$FIRST"
    wait_until says $((FIRST + 1)) drained
    ran_in_order "$FIRST"
    equal "$(used cpus)" 0
    cgsched undrain
    cgsched wait 1-300
    ran_in_order 300
}

@test "a task that was sent ahead and is cancelled never runs" {
    burst 300 'cgsched cancel $((CGSCHED_TASK_ID + 2))'
    run -1 cgsched wait 1-300
    equal "$(field $((FIRST + 2)) started_at)" null
    diff ledger <(seq 300 | grep -vx $((FIRST + 2)))
}

@test "a crash of the daemon neither repeats a task that was sent ahead nor starts it early" {
    burst 300 "read -r pid <daemon; kill -KILL \$pid; $GATE"
    cgsched start
    wait_until says $((FIRST + 1)) "needs 1 CPU"
    ran_in_order "$FIRST"
    release "$FIRST"
    cgsched wait 1-300
    ran_in_order 300
}

@test "a crash of the keeper loses only the task that ran" {
    burst 300 'kill -KILL $PPID'
    cgsched wait 1-300 || equal "$(outcome "$FIRST")" "failed lost"
    ran_in_order 300
}

@test "a stop takes back what was sent ahead" {
    burst 300 "cgsched stop; echo >stopped; $GATE"
    wait_for_file stopped
    equal "$(sqlite3 "$CGSCHED_DIR/store.db" 'SELECT max(id) FROM tasks WHERE attempts > 0')" "$FIRST"
    release "$FIRST"
    cgsched start
    cgsched wait 1-300
    ran_in_order 300
}

@test "each task's output stays its own among silent tasks, which leave no file" {
    cgsched submit --array 1-300 --shell 'n=$CGSCHED_TASK_ID
        [ $((n % 7)) != 0 ] || echo "out $n"; [ $((n % 11)) != 0 ] || echo "err $n" >&2'
    cgsched wait 1-300
    cd "$CGSCHED_DIR/data/$UID/logs/000"
    no_empty_file() { [[ -z $(find . -type f -empty) ]]; }
    wait_until no_empty_file
    diff <(grep -H '' -- * | sort) <({
        seq 7 7 300 | sed 's/.*/&.1.out:out &/'
        seq 11 11 300 | sed 's/.*/&.1.err:err &/'
    } | sort)
}
