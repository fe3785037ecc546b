#!/usr/bin/env bats
# `usage`, and the columns and the filter that go with it. tests/unit/accounting.c has the
# arithmetic, on a clock that it controls.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

teardown() {
    local failed=0
    scheduler_teardown || failed=1
    [[ -z ${PUBLIC:-} ]] || rm -rf "$PUBLIC"
    return "$failed"
}

# holds FILTER [OPTION...]: a jq condition holds. Its input is the first row of `usage`, and $tasks
# has all the tasks' records. `ran` is the hours that a record ran for.
holds() {
    cgsched list --json --all >tasks.json
    cgsched usage --json "${@:2}" >usage.json
    jq -e --slurpfile all tasks.json '
        def ran: (.ended_at - .started_at) / 3600;
        def near($other): (. - $other | fabs) <= 1e-8 + $other * 1e-4;
        $all[0] as $tasks | .rows[0] | '"$1" usage.json || { cat usage.json && false; }
}

# rows FILTER [OPTION...]: a jq filter of each row, on one line.
rows() {
    cgsched usage --json "${@:2}" | jq -r ".rows | map($1 | tostring) | join(\" \")"
}

# in_queue NAME [JSON]: submits `true` to a queue, with more keys.
in_queue() {
    jq -nc --arg queue "$1" "{argv: [\"true\"], \$queue, ${2:-}}" | cgsched apply -
}

@test "the hours are those of the tasks' records, and outlast a clean and a crash" {
    cgsched submit --cpus 0.5 --mem 512M --shell 'head -c 20M /dev/zero | sha256sum; sleep 0.2'
    cgsched submit --cpus 0 --after 1 -- sleep 0.1
    cgsched submit --hold true
    cgsched cancel 3
    echo data | cgsched put -
    cgsched wait 1 2 4
    holds '.user == "'"$(id -un)"'" and .uid == '"$EUID"' and .tasks == 2 and .attempts == 2'
    holds '(.cpu_hours | near($tasks[0] | ran / 2)) and (.memory_gib_hours | near($tasks[0] | ran / 2))'
    holds '.cpu_hours_used > 0 and (.cpu_hours_used | near([$tasks[:2][].cpu_seconds] | add / 3600))'
    holds '.gpu_hours == 0 and has("gpu_hours_used") and .gpu_hours_used == null'
    holds '(.memory_gib_hours_used == null) == ([$tasks[].peak_memory] | add == null)'

    before=$(rows .)
    cgsched clean
    crash_daemon
    equal "$(cgsched list --all --json | jq length) $(rows .)" "0 $before"
}

@test "retries and requeues are attempts of one task" {
    cgsched submit --retries 2 --retry-delay 0 --shell 'sleep 0.05; [ $CGSCHED_ATTEMPT = 3 ]'
    cgsched wait 1
    gated
    started 2
    cgsched cancel --requeue --force 2
    release 2
    cgsched wait 2
    cgsched retry 2
    cgsched wait 2
    holds '.tasks == 2 and .attempts == 6 and (.cpu_hours | near([$tasks[] | ., .history[] | ran] | add))'
}

@test "a running task counts up to now, and once when it ends under no daemon" {
    gated
    started 1
    cgsched usage --json >first.json
    jq -e --argjson start "$(field 1 started_at)" '.until as $now | .rows[0] | .tasks == 1 and
        .cpu_hours_used > 0 and (.cpu_hours * 3600 - ($now - $start) | fabs) < 1e-4' first.json
    crash_daemon
    release 1
    wait_until is_gone "$(<pid1)"
    cgsched wait 1
    holds '.tasks == 1 and .attempts == 1 and (.cpu_hours | near($tasks[0] | ran))'
}

@test "a crash just before or after the write of an end charges it once" {
    for point in store-before-write store-after-write; do
        id=$(gated)
        started "$id"
        cgsched stop
        release "$id"
        wait_until is_gone "$(<"pid$id")"
        CGSCHED_CRASH=$point run -137 cgschedd --dir "$CGSCHED_DIR"
        cgsched wait "$id"
        holds ".attempts == $id"' and (.cpu_hours | near([$tasks[] | ran] | add))'
    done
}

@test "brief tasks count once each, even in reports that are made while they end" {
    cgsched submit --array 1-3000 true
    while :; do
        counted=$(rows .attempts)
        begun=$(cgsched list --json --state running,done | jq length)
        ((${counted:-0} <= begun && ${counted:-0} >= ${earlier:-0}))
        earlier=$counted
        ((begun < 3000)) || break
    done
    cgsched wait --all
    holds '.tasks == 3000 and .attempts == 3000 and (.cpu_hours | near([$tasks[] | ran] | add))'
    cgsched stop
    (($(sqlite3 "$CGSCHED_DIR/store.db" 'SELECT count(*) FROM charges') <= 2))
}

@test "a sweep that is cancelled midway is charged for the tasks that ran" {
    cgsched submit --array 1-10000 true
    cgsched wait 300
    cgsched cancel --all >/dev/null
    equal "$(rows .attempts)" "$(cgsched list --csv | awk -F, 'NR > 1 && $11 != ""' | wc -l)"
}

@test "a task that waits for another is not charged for CPUs meanwhile" {
    cgsched submit --hold --cpus 0 true
    cgsched submit --mem 1G -- cgsched wait 1
    blocked 2
    wait_until holds '.memory_gib_hours > 2 * .cpu_hours'
    cpu_hours=$(rows .cpu_hours)
    equal "$(rows .cpu_hours)" "$cpu_hours"
}

@test "an actor's worker is charged, and its calls are only counted" {
    cgsched actor start echo -- cat
    seq 5 | cgsched call --each - echo
    cgsched actor stop echo
    holds '.tasks == 6 and (.cpu_hours | near($tasks[0] | ran))'
}

@test "a share of a GPU counts as that part of one" {
    export CGSCHED_GPU_ROOT=$BATS_TEST_TMPDIR/machine CGSCHED_NVML=$BUILD_DIR/tests/standins/nvml.so
    mkdir -p "$CGSCHED_GPU_ROOT"/{nvml,dev}
    echo 'GPU-a 0 40960 3b' >"$CGSCHED_GPU_ROOT/nvml/0"
    ln -s /dev/full "$CGSCHED_GPU_ROOT/dev/nvidia0"
    cgsched submit --gpus 0.5 -- sleep 0.1
    cgsched submit --gpu-mem 10G -- sleep 0.1
    cgsched submit true
    cgsched wait --all
    holds '.gpu_hours | near(($tasks[0] | ran / 2) + ($tasks[1] | ran / 4))'
    equal "$(cgsched list --csv | awk -F, '{ print $NF }' | paste -sd/)" gpus/0.5//0
}

@test "a wait begins when the prerequisite ends, whatever restarts" {
    gated
    cgsched submit --after 1 true
    started 1
    cgsched drain
    release 1
    cgsched wait 1
    ready_by=$EPOCHREALTIME
    crash_daemon
    cgsched undrain
    cgsched wait 2
    holds '(.mean_wait_seconds * 2 - ($tasks[0] | .started_at - .submitted_at)) as $wait |
        $wait <= $tasks[1].started_at - $tasks[0].ended_at + 0.002 and
        $wait >= $tasks[1].started_at - '"$ready_by"' - 0.002'
}

@test "the period is widened to quarters of an hour, and leaves out what lies outside" {
    cgsched run true
    equal "$(cgsched usage --json --since @1000000000 --until @1000000001 | jq -c '[.since, .until, .rows]')" \
        '[999999900,1000000800,[]]'
    equal "$(rows .tasks --since 1h)/$(rows .tasks --until 1h)" 1/
    equal "$(rows .tasks --since "@$((EPOCHSECONDS + 3600))")" ""
    run -0 cgsched usage --until 1h
    contains "$output" "No usage until"
}

@test "rows are by queue, whose names stay text" {
    settings '[queue.-A1]' '[queue.a]'
    in_queue -A1
    in_queue a
    cgsched submit --array 1-2 true
    cgsched wait --all
    equal "$(rows .tasks --by queue) / $(rows .queue --by queue --queue default)" "1 1 2 / default"

    run -0 cgsched usage --by queue --csv
    equal "${lines[0]}" queue,tasks,attempts,cpu_hours,cpu_hours_used,gpu_hours,gpu_hours_used,memory_gib_hours,memory_gib_hours_used,mean_wait_seconds,longest_wait_seconds,since,until
    contains "${lines[1]}" "'-A1"
    contains "${lines[3]}" ",0.000000,,0.000000,"
    run -0 cgsched usage --by queue
    contains "${lines[1]}" "QUEUE"
    contains "$(cgsched list --csv 1)" ",true,$(id -un),'-A1,"
}

@test "list --csv ends with user, queue and gpus, and a parameter keeps its title" {
    cgsched submit --hold --grid gpus=7 -- echo '{gpus}'
    run -0 cgsched list --csv
    contains "${lines[0]}" index,gpus,state,
    equal "${lines[0]#*,command,}" user,queue,task.gpus
    equal "${lines[1]##*echo 7,}" "$(id -un),default,0"
}

@test "bad requests are refused with the cause" {
    run -2 cgsched usage --by users
    contains "$output" "did you mean 'user'"
    run -2 cgsched usage --by user,queue
    contains "$output" "only one"
    run -2 cgsched usage --since 1d --until 2d
    run -2 cgsched usage --csv --json
    cgsched start
    run -1 busctl --address "unix:path=$CGSCHED_DIR/socket" call org.cgsched.Scheduler1 \
        /org/cgsched/Scheduler1 org.cgsched.Scheduler1 Usage 'a{sv}' 1 by s moon
    contains "$output" "use user, group or queue"
}

@test "on a shared scheduler everyone sees each user, and the submitter's primary group is charged" {
    ((EUID == 0)) || skip "a shared scheduler takes root"
    PUBLIC=$(mktemp -d /tmp/cgsched-test.XXXXXX)
    chmod 1777 "$PUBLIC"
    cp "$(command -v cgsched)" "$PUBLIC/cgsched"
    cd "$PUBLIC"
    CGSCHED_DIR=$PUBLIC/scheduler
    settings
    cgschedd --shared --dir "$CGSCHED_DIR" --background 3>&-
    as() { setpriv --reuid "$1" --regid "$2" --groups 60003 "$PUBLIC/cgsched" "${@:3}"; }

    as 65534 60001 submit --array 1-2 --group label true
    as 65534 65534 submit true
    as 60000 60001 submit --array 1-4 true
    cgsched wait --all --all-users
    equal "$(as 60000 60001 usage --csv | cut -d, -f1,2 | xargs)" "user,tasks 60000,4 $(id -nu 65534),3"
    equal "$(rows '"\(.group):\(.gid):\(.tasks)"' --by group)" \
        "60001:60001:6 $(getent group 65534 | cut -d: -f1):65534:1"
    equal "$(rows .tasks --by group --owner 60000)" 4
}

@test "--queue selects tasks, in memory or archived" {
    settings 'history-cache = 0' '[queue.debug]'
    selected() { cgsched list --json --queue "$1" | jq -r 'map(.id) | join(" ")'; }
    all_archived() { [[ $(cgsched info --json | jq .submits_in_memory) == 0 ]]; }
    in_queue debug 'hold: true'
    cgsched submit --hold --array 1-3 true
    cgsched submit --hold true
    equal "$(cgsched set --queue debug 3)" 3
    equal "$(selected debug) / $(selected default) / $(selected other)" "1 3 / 2 4 5 / "
    equal "$(cgsched resume --queue debug)" 1,3
    cgsched wait --queue debug
    cgsched cancel --queue default
    equal "$(states)" "done cancelled done cancelled cancelled"

    wait_until all_archived
    equal "$(selected debug) / $(selected default) / $(selected other)" "1 3 / 2 4 5 / "
    equal "$(cgsched clean --queue debug)" 1,3
    equal "$(each .id)" "2 4 5"
}
