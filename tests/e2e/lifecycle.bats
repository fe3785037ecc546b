#!/usr/bin/env bats
# The life cycle of a task from submit to its end, and the daemon's start, crash and stop meanwhile.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers

@test "ids count from 1, and a task's streams and exit code are kept apart" {
    equal "$(cgsched submit -- sh -c 'echo out; echo err >&2; exit 3')" 1
    equal "$(cgsched submit true)" 2
    run -1 cgsched wait 1
    contains "$output" "task 1 failed"
    cgsched wait 2
    equal "$(outcome 1) $(field 1 exit_code)" "failed exit 3"
    equal "$(cgsched logs 1)" out
    equal "$(cgsched logs --stderr 1)" err
    equal "$(cgsched logs 2)" ""
}

@test "cancel returns once a tree that left its session is gone, and spares a bystander" {
    background sleep 999
    bystander=$!
    cgsched submit -- sh -c '(setsid sleep 999 & echo $! >escaped); sleep 999 & echo $! >child; wait'
    wait_for_file child
    wait_for_state 1 running
    cgroup=$(field 1 cgroup)
    equal "$(cgsched cancel --json 1 | jq -c .)" '[{"id":1,"was":"running","killed":true}]'
    is_gone "$(<escaped)"
    is_gone "$(<child)"
    is_alive "$bystander"
    equal "$(outcome 1)" "cancelled cancel"
    wait_until test ! -e "$cgroup"
}

@test "a task that ignores SIGTERM is killed after its grace, or at once with --force" {
    cgsched submit -a 1-2 -c 0 --grace 1h -- sh -c 'trap "" TERM; echo $$ >pid{}; exec sleep 999'
    wait_for_file pid1
    wait_for_file pid2
    cgsched cancel --grace 100ms 1
    is_gone "$(<pid1)"
    is_alive "$(<pid2)"
    cgsched cancel --force 2
    is_gone "$(<pid2)"
}

@test "what a task leaves behind is gone before its slot is used again" {
    cgsched start --cpus 1
    cgsched submit -- sh -c 'sleep 999 & echo $! >left; exit 0'
    cgsched submit -- sh -c 'cat "/proc/$(cat left)/stat" 2>/dev/null; true'
    cgsched wait --all
    [[ $(cgsched logs 2) =~ ^$|\)\ [ZX] ]]
}

@test "arguments arrive unchanged, and listings stay valid" {
    words=('a b' '' '$$' '%h' '"' $'two\nlines' $'\xff' '{}' $'\e[2J' '--help')
    cgsched submit -n $'\e]0;x\a\xfe' -- printf '%s\0' "${words[@]}"
    cgsched wait 1
    cmp <(cgsched logs 1) <(printf '%s\0' "${words[@]}")
    cgsched list --json | python3 -c 'import json, sys; json.loads(sys.stdin.buffer.read().decode())'
    equal "$(field 1 'argv[8]')" $'\xef\xbf\xbd'
    cgsched submit -n $'\x7f\xc2\x9b\xc2\xa9' true
    contains "$(cgsched show --json 2)" $'"\\u007f\\u009b\xc2\xa9"'
    for listing in list "list --all" "list --csv" "show 1"; do
        # shellcheck disable=SC2086
        cgsched $listing | iconv -f UTF-8 -t UTF-8 >shown
        [[ $listing == *csv ]] || lacks "$(<shown)" $'\e'
    done
}

@test "a task has its caller's environment, folder and umask, not the daemon's" {
    ONLY_AT_START=1 cgsched start
    mkdir elsewhere
    ln -s elsewhere here
    cd here
    umask 027
    MINE=$'x y\n\xff' cgsched submit -e MORE=a=b --shell \
        'printf "%s|" "${ONLY_AT_START-unset}" "$MINE" "$MORE" "${PWD##*/}" "$(umask)" "$CGSCHED_TASK_ID"'
    cgsched wait 1
    equal "$(cgsched logs 1)" $'unset|x y\n\xff|a=b|here|0027|1|'
}

@test "each task's program is found by its own PATH" {
    for name in one two; do
        mkdir "$name"
        printf '#!/bin/sh\necho %s\n' "$name" >"$name/tool"
        chmod +x "$name/tool"
        PATH=$PWD/$name:$PATH cgsched submit tool
    done
    cgsched wait 1-2
    equal "$(cgsched logs 1-2)" $'1: one\n2: two'
}

@test "a missing folder or program fails the task, with the path" {
    mkdir soon-gone
    cgsched submit --hold --cwd soon-gone true
    rmdir soon-gone
    cgsched resume 1
    cgsched submit ./no-such-program
    run -1 cgsched wait --all
    equal "$(outcome 1), $(outcome 2)" "failed start, failed start"
    contains "$(field 1 message)" "$(pwd -P)/soon-gone"
    contains "$(field 2 message)" no-such-program
}

@test "a submit from a deleted folder is refused" {
    mkdir gone
    cd gone
    rmdir ../gone
    run -2 cgsched submit true
    contains "$output" "it has been deleted"
    cgsched submit --cwd / true
}

@test "wait gives the outcome of what has ended already, and keeps its time-out" {
    cgsched run true
    cgsched wait 1
    cgsched submit --hold true
    run -124 cgsched wait --timeout 50ms 1-2
    equal "$(cgsched wait --any 1-2)" 1
    cgsched wait --group nobody
}

@test "prerequisites and priorities decide the order" {
    cgsched start --cpus 1
    cgsched drain
    cgsched submit --shell 'echo low >>order'
    cgsched submit -p 9 --after 1 --shell 'echo dependent >>order'
    cgsched submit -p 5 --shell 'echo high >>order'
    equal "$(field 1 state) $(field 2 state)" "ready waiting"
    cgsched undrain
    cgsched wait --all
    equal "$(<order)" $'high\nlow\ndependent'
}

@test "what can never fit is refused, with what there is" {
    cgsched start --cpus 2 --mem 256M
    run -2 cgsched submit --cpus 3 true
    contains "$output" 2
    run -2 cgsched submit --mem 1G true
    contains "$output" 256M
    equal "$(cgsched resources --json | jq -c '[.cpus.total, .cpus.used, .memory.total, .gpus[:0]]')" \
        '[2,0,268435456,[]]'
    equal "$(cgsched list --json)" "[]"
}

@test "the command that starts the daemon keeps none of its descriptors open" {
    timeout "$PATIENCE" bash -c 'said=$(cgsched submit sleep 999 2>&1 7>&1) && grep -qx 1 <<<"$said"'
}

@test "many commands at once start one daemon" {
    pids=()
    for i in {1..8}; do
        background sh -c "cgsched info --json >info$i"
        pids+=("$!")
    done
    for pid in "${pids[@]}"; do
        exit_code_is "$pid" 0
    done
    equal "$(cat info? | jq .pid | sort -u | wc -l)" 1
}

@test "a scheduler's folder may be long, odd or relative" {
    CGSCHED_DIR=$BATS_TEST_TMPDIR/work/$(printf 'a b;%.0s' {1..40})
    equal "$(CGSCHED_DIR=${CGSCHED_DIR##*/} cgsched run -- sh -c 'cd / && cgsched list --json' | jq length)" 1
    cgsched wait 1
}

@test "a task finds its scheduler without its environment" {
    equal "$(cgsched run -- env -i "HOME=$PWD" "$(command -v cgsched)" info --json | jq .task)" 1
}

@test "cancel, halt and stop start nothing when nothing is unfinished" {
    cgsched cancel --all
    cgsched run true
    daemon=$(daemon_pid)
    cgsched stop
    is_gone "$daemon"
    cgsched stop
    equal "$(cgsched cancel --all --json)" "[]"
    cgsched halt
    run ! python3 -c 'import os, socket; os.chdir(os.environ["CGSCHED_DIR"]); socket.socket(socket.AF_UNIX).connect("socket")'
}

@test "stop leaves tasks running, and cancel still ends them" {
    cgsched submit -- sh -c 'echo $$ >pid; exec sleep 999'
    wait_for_file pid
    run -0 cgsched stop
    contains "$output" "time limits lapse"
    is_alive "$(<pid)"
    cgsched cancel 1
    is_gone "$(<pid)"
}

@test "halt ends the tasks, the daemon and the keeper" {
    cgsched submit -- sh -c 'echo $$ >pid; exec sleep 999'
    wait_for_file pid
    cgsched info --json >pids
    cgsched halt
    is_gone "$(<pid)"
    is_gone "$(jq .pid pids)"
    is_gone "$(jq .keeper_pid pids)"
    equal "$(outcome 1)" "cancelled halt"
}

@test "after a crash the queue is there, with the true exit code of what ended meanwhile" {
    mkfifo gate
    cgsched submit -- sh -c 'echo $$ >pid; read -r _ <gate; exit 7'
    cgsched submit --after-any 1 true
    wait_for_file pid
    crash_daemon
    echo >gate
    wait_until is_gone "$(<pid)"
    cgsched wait 2
    equal "$(field 1 exit_code) $(field 1 attempt)" "7 1"
}

@test "wait and logs -f continue across a crash" {
    mkfifo gate
    cgsched submit -- sh -c 'echo before; read -r _ <gate; echo after; exit 1'
    background cgsched wait last
    waiter=$!
    background sh -c 'exec cgsched logs -f 1 >followed'
    follower=$!
    wait_for_file followed
    crash_daemon
    echo >gate
    exit_code_is "$waiter" 1
    exit_code_is "$follower" 0
    equal "$(<followed)" $'before\nafter'
}

@test "a waiter does not undo a stop, says so, and goes on with the next daemon" {
    mkfifo gate
    cgsched submit -- sh -c 'echo up; read -r _ <gate'
    background sh -c 'exec cgsched logs -f 1 >followed 2>said'
    waiter=$!
    wait_for_file followed
    cgsched stop
    wait_for_file said
    contains "$(<said)" "waiting for it to start again"
    echo >gate
    is_alive "$waiter"
    cgsched start
    exit_code_is "$waiter" 0
}

@test "an array leaves no cgroup or descriptor behind" {
    cgsched run true
    daemon=$(daemon_pid)
    count_descriptors() { find "/proc/$daemon/fd" -mindepth 1 | wc -l; }
    before=$(count_descriptors)
    equal "$(cgsched submit --array 1-200 -- /bin/true)" 2-201
    cgsched wait --all
    equal "$(cgsched list --json | jq -c '[length, (map(.state) | unique)]')" '[201,["done"]]'
    trees=$(trees_folder)
    nothing_is_left() {
        [[ -z $(find "$trees" -type d -name '[0-9]*.[0-9]*') ]] && (($(count_descriptors) <= before))
    }
    wait_until nothing_is_left
}

@test "JSON has every promised key, even where there is no value" {
    cgsched submit --hold true
    equal "$(cgsched show --json 1 | jq -c '["id", "name", "group", "parent", "uid", "attempt", "argv",
        "cwd", "state", "reason", "message", "exit_code", "signal", "submitted_at", "started_at",
        "ended_at", "cpu_seconds", "peak_memory", "gpus", "pid", "cgroup", "enforced"] - keys')" "[]"
    equal "$(cgsched show --json 1 | jq -c '[.reason, .started_at, .gpus, .argv]')" '[null,null,[],["true"]]'
    equal "$(cgsched info --json | jq -c '["pid", "keeper_pid", "version", "socket", "cgroup"] - keys')" "[]"
}

@test "halt leaves no keeper or cgroup after the last task ended while no daemon ran" {
    needs_cgroups "it looks at them"
    cgsched submit --shell 'touch began; until [ -e go ]; do sleep 0.02; done'
    wait_until test -e began
    local cgroup
    cgroup=$(cgsched info --json | jq -r .cgroup)
    cgsched stop
    touch go
    wait_until grep -q 'populated 0' "$cgroup/tasks/cgroup.events"
    cgsched halt
    wait_until test ! -e "$cgroup"
}
