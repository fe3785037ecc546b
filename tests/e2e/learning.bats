#!/usr/bin/env bats
# --mem auto, --grow, learnt run times, admission by memory, and the replay of traces.
# shellcheck disable=SC2016,SC2154

load helpers
load steering

MIB=$((1 << 20))

# `./take N...` holds N MiB, and waits to be released before it goes on to the next size or ends.
setup() {
    scheduler_setup
    cat >take <<'END'
#!/usr/bin/python3 -S
import os, sys, time
task, held = os.environ["CGSCHED_TASK_ID"], []
for step, size in enumerate(map(int, sys.argv[1:])):
    held += [b"x" * (1 << 20) for _ in range(size - len(held))]
    with open(f"pid{task}", "w") as file:
        file.write(str(os.getpid()))
    while not os.path.exists(f"go{task}" + "+" * step):
        time.sleep(0.02)
END
    chmod +x take
}

mib() {
    echo $(($(field "$1" "$2 // 0") / MIB))
}

# is_between VALUE LEAST MOST
is_between() {
    (($2 <= $1 && $1 <= $3)) || equal "$1" "between $2 and $3"
}

needs() {
    (($(mib "$1" needed_memory) >= $2))
}

# teach NAME MIB: one earlier run.
teach() {
    local id
    id=$(cgsched submit --name "$1" ./take "$2")
    wait_until needs "$id" "$2"
    release "$id"
    cgsched wait "$id"
}

@test "a sweep reserves the maximum until a sibling has ended, and then what that needed" {
    settings 'cpus = 8' 'mem = 500M'
    cgsched submit --mem auto:400M --array 1-5 ./take 60
    wait_until needs 1 60
    equal "$(states) $(mib 1 auto_memory.reserved)" "running ready ready ready ready 400"
    contains "$(cgsched show 1)" "400M of memory, the most, as no task of its kind had ended"
    release 1
    wait_for_states "done running running running running"
    is_between "$(mib 2 auto_memory.reserved)" 65 110
    contains "$(cgsched show 2)" "as 1 earlier run of its kind needed up to 6"
    equal "$(mib 2 limits.memory) $(field 2 limits.memory_auto)" "400 true"
}

@test "what was learnt outlives a crash and clean, and is for that kind alone" {
    settings 'cpus = 8' 'mem = 4G' 'default-mem = auto:1G'
    teach small 40
    cgsched submit ./take 40
    wait_until needs 2 40
    release 2
    cgsched wait 2
    cgsched clean
    crash_daemon
    cgsched drain
    cgsched submit --name small true
    cgsched submit --name other ./take 40
    cgsched submit ./take 41
    cgsched submit --mem 100M --name small true
    is_between "$(mib 3 auto_memory.reserved)" 45 80
    equal "$(mib 4 auto_memory.reserved)" 1024
    is_between "$(mib 5 auto_memory.reserved)" 45 80
    equal "$(field 6 auto_memory)" null
}

@test "by default, a worker does not take the whole pool" {
    settings 'default-mem = auto'
    cgsched actor start echo cat
    equal "$(cgsched call echo hello)" hello
    cgsched run true
    equal "$(field 1 limits.memory) $(field 3 limits.memory_auto)" "null true"
}

@test "a task that outgrows its reservation gets more, and is not disturbed" {
    settings 'mem = 1G'
    teach job 30
    cgsched submit --name job --mem auto:800M ./take 30 200
    started 2
    release 2
    wait_until needs 2 200
    has_grown() { (($(mib 2 auto_memory.reserved) > 200)); }
    wait_until has_grown
    crash_daemon
    equal "$(used memory)" "$(field 2 auto_memory.reserved)"
    release 2+
    cgsched wait 2
    equal "$(field 2 attempt)" 1
    contains "$(cgsched show 2)" "; raised to "
}

@test "without room it is requeued with more, at no retry, and its neighbour runs on" {
    settings 'cpus = 4' 'mem = 400M'
    teach job 30
    started "$(gated --mem 320M)"
    cgsched submit --name job --mem auto ./take 150
    has_run() { [[ $(field 3 'history | length') == 1 ]]; }
    wait_until has_run
    equal "$(states)" "done running ready"
    (($(mib 3 auto_memory.reserved) > 80))
    contains "$(cgsched show 3)" "outgrew memory of"
    release 2 3
    cgsched wait 2-3
    equal "$(field 2 attempt) $(field 3 attempt)" "1 2"
}

@test "the maximum of auto is a limit, and a size replaces auto" {
    cgsched submit --mem auto:50M ./take 100
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed oom"
    cgsched retry --hold --mem 200M 1
    equal "$(field 1 limits.memory_auto) $(mib 1 limits.memory)" "null 200"
    cgsched set --mem auto 1
    equal "$(field 1 limits.memory)" "$(cgsched resources --json | jq .memory.total)"
    for bad in auto:0 auto:5 automatic; do run -2 cgsched submit --mem $bad true; done
    run -2 cgsched start --mem auto
    contains "$output" "only a task's memory can be 'auto'"
}

@test "--grow doubles memory until it is enough, or up to the maximum" {
    settings 'max-mem = 200M'
    cgsched submit --grow --mem 30M ./take 80
    cgsched submit --grow --mem 120M ./take 250
    wait_until needs 1 80
    has_room() { [[ $(mib 1 limits.memory) == 120 ]]; }
    wait_until has_room
    release 1
    run -1 cgsched wait 1-2
    equal "$(each '"\(.reason):\(.attempt):\(.limits.memory / 1048576)"')" "exit:3:120 oom:2:200"
}

@test "--grow doubles time, up to the maximum, and a plain failure does not grow" {
    settings 'max-time = 350ms'
    cgsched submit --grow --time 100ms sleep 999
    run -1 cgsched wait 1
    settings 'max-time = 2h'
    cgsched reload
    cgsched submit --grow --time 1h false
    run -1 cgsched wait 2
    equal "$(field 1 'history | map(.grew_from_time) | join(" ")') $(field 1 limits.time)" "0.1 0.2 0.35"
    equal "$(outcome 1), $(field 2 attempt)" "failed timeout, 1"
}

@test "a learnt run time lets a task backfill and gives an expected start, but never ends it" {
    settings 'cpus = 2'
    release 1 2 3
    cgsched wait "$(gated --name quick --array 1-3)"
    started "$(gated --time 1h)"
    gated -c 2
    gated --name unknown
    gated --name quick
    wait_for_states "done done done running ready ready running"
    is_overdue() { [[ $(field 5 expected_after) == 7 ]]; }
    wait_until is_overdue
    state_is 7 running
}

@test "tasks without --mem start only as many at once as their siblings show to fit" {
    settings 'cpus = 8' 'mem = 350M'
    cgsched submit --array 1-6 ./take 100
    says 2 "waits to see how much memory its siblings take"
    wait_for_states "running running running ready ready ready"
    says 4 "tasks like it took 10"
    cgsched run true
    release 1
    wait_for_states "done running running running ready ready done"
}

@test "the replay gives the figures of a trace that can be worked out by hand" {
    [[ -x $BUILD_DIR/tests/replay ]] || skip "it is in the build's folder, which is not here"
    {
        printf 'process\tstatus\tcpus\tmemory\trealtime\tpeak_rss\n'
        printf 'a\tFAILED\t1\t8 GB\t-\t-\n'
        for _ in 1 2 3 4 5; do printf 'a\tCOMPLETED\t1\t8 GB\t1m 40s\t1 GB\n'; done
    } >trace.tsv
    run -0 "$BUILD_DIR/tests/replay" trace.tsv 4 8G
    equal "$(jq -c '[.asked.seconds, .asked.memory_used_ratio, .auto.seconds, .auto.requeued_ratio]' <<<"${lines[-1]}")" \
        "[500,0.125,200,0]"

    # The last is started beside three others, finds no room, and runs again after them.
    sed -i '$s/1 GB$/7 GB/' trace.tsv
    run -0 "$BUILD_DIR/tests/replay" trace.tsv 4 8G
    equal "$(jq -c '[.auto.seconds, .auto.requeued_ratio]' <<<"${lines[-1]}")" "[300,0.2]"
    sed -i 's/peak_rss/rss/' trace.tsv
    run -2 "$BUILD_DIR/tests/replay" trace.tsv 4 8G
    contains "$output" "there is no column 'peak_rss'"
}
