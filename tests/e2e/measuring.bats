# Series, what held a task back, and `advise`, on whatever this machine offers.
# What only a controller can show is in tests/vm/measuring.bats.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers

SPIN='while :; do :; done'

# holds ID JQ-CONDITION
holds() {
    cgsched show --json "$1" | jq -e "$2" >/dev/null
}

advised() {
    cgsched advise --json "${@:2}" | jq -r "$1"
}

@test "a series follows the task, outlives the daemon, and is stored with its end" {
    mkfifo go
    cgsched submit --shell 'read -r _ <go; { head -c 40M /dev/zero; sleep 999; } | tail -n 1'
    wait_until holds 1 '.series | length >= 2'
    crash_daemon
    cgsched start
    echo >go
    wait_until holds 1 '.series[-1].memory > 39 * 1048576'
    cgsched cancel --force 1
    crash_daemon

    holds 1 '.series[0] | .at == 0 and .seconds == 1 and .memory > 0 and .memory < 10 * 1048576'
    holds 1 '.series[-1].memory > 39 * 1048576'
    holds 1 '(.series | map(.seconds) | add) - (.ended_at - .started_at) | fabs < 0.5'
    holds 1 '(.series | map(.cpus * .seconds) | add) - .cpu_seconds | fabs < 0.02'
    [[ $(LC_ALL=C.UTF-8 cgsched show 1) =~ memory\ +▁.*█\ \ up\ to\ 4[0-9] ]]
    [[ $(LC_ALL=C cgsched show 1) =~ memory\ +_.*#\ \ up\ to\ 4[0-9] ]]
    equal "$(cgsched report --json | jq -c '.runs[0].series.memory')" \
        "$(field 1 'series | map(.memory) | @json')"
    equal "$(cgsched list --json 1 | jq '.[0] | has("series")')" false
}

@test "a short task has no series, and a retry begins a new one" {
    cgsched submit true
    cgsched submit --shell 'test -e again || sleep 999'
    wait_until holds 2 '.series'
    cgsched cancel --force 2
    touch again
    cgsched retry 2
    cgsched wait 1 2
    holds 1 '.series == null or .ended_at - .started_at > 1'
    holds 2 '.series == null or .ended_at - .started_at > 1'
    holds 2 '.history[0].needed_memory > 0'
}

@test "what a task writes is counted, while it runs and at its end" {
    [[ $(stat -f -c %T .) != tmpfs ]] || skip "the temporary folder is not on a disk"
    cgsched submit --shell 'dd if=/dev/zero of=file bs=1M count=8 conv=fsync; sleep 999'
    wait_until holds 1 '.written_bytes >= 8 * 1048576 and has("write_rate")'
    cgsched cancel --force 1
    holds 1 '.written_bytes < 16 * 1048576 and (has("write_rate") | not)'
    holds 1 '(.series | map(.write * .seconds) | add) / .written_bytes - 1 | fabs < 0.02'
    [[ $(cgsched show 1) =~ wrote\ 8.*write\ .*M/s ]]
}

@test "show says that a task used few of its CPUs, and advise lowers what was not needed" {
    cgsched start --cpus 8 --mem 32G
    cgsched submit --array 1-2 -n 'nap-{}' --cpus 4 --mem 16G --time 1d sleep 1.2
    cgsched wait --all
    [[ $(cgsched show 1) =~ using\ 0[.0-9]*\ of\ its\ 4\ CPUs ]]
    run -0 cgsched advise
    contains "$output" $'tasks 1-2: nap-{}\nevidence   the most that any of 2 tasks used; 2 done'
    contains "$output" 'memory     asked for 16G, needed '
    [[ $(advised '.[0].flags') =~ --mem\ (3|4)[0-9]M\ --time\ 1m$ ]]
    # On a busy machine it may have waited for a CPU, which shows nothing about its need.
    equal "$(advised '.[0] | .advised.cpus == 1 or .held_back.cpu > 0')" true
}

@test "advice that is followed works, and stays the same" {
    local hog='head -c 60M /dev/zero | tail -n 1 >/dev/null' flags
    cgsched run --mem 1G sh -c "$hog"
    flags=$(advised '.[0].flags' 1)
    [[ $flags =~ --mem\ (9[0-9]|1[01][0-9])M ]]
    # shellcheck disable=SC2086
    cgsched run $flags sh -c "$hog"
    equal "$(advised '.[0].advised.memory' 2)" "$(field 2 limits.memory)"
}

@test "advise offers --mem auto, and keeps it with its maximum" {
    cgsched run --mem 1G true
    contains "$(cgsched advise 1)" 'or --mem auto:1G, '
    cgsched run --mem auto:1G true
    equal "$(advised '.[1].flags')" '--mem auto:1G'
    lacks "$(cgsched advise 2)" 'or --mem'
}

@test "advise raises the limit that ended a task, and lowers none for one that did not finish" {
    cgsched start --cpus 8
    cgsched submit --mem 40M --time 1h --shell '{ head -c 50M /dev/zero; sleep 999; } | tail -n 1'
    cgsched submit --mem 1G --time 200ms sleep 999
    cgsched submit --cpus 2 --mem 1G --time 1h false
    run -1 cgsched wait --all
    equal "$(advised '.[0] | .out_of_memory == 1 and .advised.memory >= 80 * 1048576' 1)" true
    equal "$(advised '.[0].advised.time' 1)" 3600
    equal "$(advised '.[].flags' 2 3)" $'--mem 1G --time 1m\n--cpus 2 --mem 1G --time 1h'
}

@test "a task that its CPU cap holds back is told so, and advised more" {
    needs_cgroups "only they tell how long a task waited"
    cgsched start --cpus 8
    cgsched submit --cpus 0.1 --shell "($SPIN) & ($SPIN) & $SPIN"
    wait_until holds 1 '.series | length >= 2'
    cgsched cancel --force 1
    if holds 1 '.enforced.cpu == "affinity" and .busy_cpus < 0.8'; then
        contains "$(cgsched show 1)" 'waiting for a free CPU for ' # other work shared its core
    else
        contains "$(cgsched show 1)" 'throttled by its CPU cap for '
        equal "$(advised '.[0].flags')" '--cpus 0.2'
    fi
}

@test "advise judges runs of one name together, keeps titles as text, and says when it has nothing" {
    run -0 cgsched advise
    contains "$output" 'no task has run a command'
    equal "$(cgsched advise --json)" '[]'
    for name in $'a\e[2J' b $'a\e[2J'; do
        cgsched run -n "$name" true
    done
    cgsched submit --hold true
    cgsched submit no-such-program
    run -1 cgsched wait 5
    equal "$(advised 'map(.ids) | join(" ")')" '1,3 2'
    contains "$(cgsched advise)" 'tasks 1,3: a\x1b[2J'
    contains "$(cgsched advise 4 5 2>&1)" 'none of those tasks has run a command'
    run -2 cgsched advise 99
}

switches() {
    cat "/proc/$1"/task/*/status | awk '/ctxt_switches/ { n += $2 } END { print n }'
}

# sleeps_through PID: for longer than the sampler's slowest pace.
sleeps_through() {
    local before
    before=$(switches "$1")
    sleep 2.2
    (($(switches "$1") == before))
}

@test "once the last sampled task has ended, the daemon never wakes" {
    cgsched submit --cpus 0 --mem 100M sleep 999
    cgsched submit --cpus 0 sleep 999
    wait_until holds 2 '.series'
    cgsched cancel --force --all
    wait_until sleeps_through "$(daemon_pid)"
}
