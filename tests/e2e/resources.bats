# Limits, usage and pausing, on whatever this machine offers: a controller or its fallback.
# What only a controller can do is in tests/vm/limits.bats.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers

# hog SIZE: a shell line in which a child, not the main process, holds that much memory.
hog() {
    echo "{ head -c $1 /dev/zero; echo >full; sleep 999; } | tail -n 1"
}

held_by() {
    cgsched info --json | jq -r ".enforced.$1"
}

needs_fallback() {
    [[ $(held_by "$1") != cgroup ]] || skip "this machine has the $1 controller"
}

needs_two_cores() {
    (($(nproc) >= 2)) || skip "this machine has one core"
}

# holds ID JQ-CONDITION
holds() {
    cgsched show --json "$1" | jq -e "$2" >/dev/null
}

cores_of() {
    awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$1/status"
}

on_one_core() {
    [[ $(cores_of "$1") =~ ^[0-9]+$ ]]
}

runs_when_idle() {
    [[ $(chrt --pid "$1") == *SCHED_IDLE* ]]
}

@test "a child that passes --mem ends the whole task as oom, with the limit and the peak" {
    cgsched submit --cpus 0 sleep 999
    cgsched submit --mem 16M --shell "$(hog 64M); sleep 999"
    run -1 cgsched wait 2
    equal "$(outcome 2) $(field 2 enforced.memory)" "failed oom $(held_by memory)"
    contains "$(field 2 message)" "memory limit of 16M (peak "
    holds 2 '.peak_memory >= 15 * 1048576'
    state_is 1 running
}

@test "needed_memory is known for short and long tasks, and is stored" {
    cgsched run sh -c 'head -c 30M /dev/zero | tail -n 1 >/dev/null'
    cgsched submit --shell "$(hog 20M)"
    wait_until holds 2 '.needed_memory > 19 * 1048576'
    cgsched cancel --force 2
    crash_daemon
    holds 1 '.needed_memory > 25 * 1048576 and .needed_memory <= .peak_memory'
    holds 2 '.needed_memory > 19 * 1048576 and .needed_memory < 30 * 1048576'
}

@test "a task within --mem lives until set lowers it, across a restart" {
    cgsched submit --mem 100M --shell "$(hog 20M)"
    wait_for_file full
    wait_until holds 1 '.memory > 19 * 1048576'
    crash_daemon
    wait_for_state 1 running
    cgsched set --mem 8M 1
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed oom"
    contains "$(field 1 message)" "memory limit of 8M"
}

@test "a task that is killed by hand is not called oom" {
    cgsched submit --mem 100M --shell 'kill -KILL $$'
    run -1 cgsched wait 1
    equal "$(outcome 1) $(field 1 signal)" "failed signal 9"
}

@test "without the pids controller, a task that passes --pids is killed" {
    needs_fallback pids
    cgsched submit --pids 5 --shell 'for i in 1 2 3 4 5 6 7 8; do sleep 999 & done; wait'
    run -1 cgsched wait 1
    equal "$(field 1 enforced.pids)" sampled
    contains "$(field 1 message)" "limit of 5 processes"
}

@test "without the cpu controller, --cpus keeps a task to cores, and set moves it" {
    needs_fallback cpu
    needs_two_cores
    cgsched submit --cpus 0.5 sleep 999
    wait_for_state 1 running
    pid=$(field 1 pid)
    wait_until on_one_core "$pid"
    equal "$(field 1 enforced.cpu)" affinity

    cgsched set --cpus 0 1
    wait_until holds 1 '.enforced.cpu == "none"'
    equal "$(cores_of "$pid")" "$(cores_of $$)"
    equal "$(cgsched run nproc)" "$(nproc)"
}

@test "without the cpu controller, a task that is cancelled softly yields to all others" {
    needs_fallback cpu
    cgsched submit sleep 999
    wait_for_state 1 running
    cgsched cancel --soft 1
    wait_until runs_when_idle "$(field 1 pid)"
}

@test "pinned tasks get different cores, also from different daemons" {
    needs_two_cores
    cgsched submit --pin --shell 'echo $$ >first; exec sleep 999'
    wait_for_file first
    crash_daemon
    cgsched submit --pin --shell 'echo $$ >second; exec sleep 999'
    wait_for_file second
    on_one_core "$(<first)"
    on_one_core "$(<second)"
    [[ $(cores_of "$(<first)") != "$(cores_of "$(<second)")" ]]
}

@test "strict refuses a limit that only a fallback would enforce" {
    needs_cgroups "with strict, no scheduler starts without them"
    settings "[general]" "strict = yes"
    needs_fallback memory
    run -2 cgsched submit --mem 10M true
    contains "$output" "--mem cannot be enforced"
    cgsched submit sleep 999
    run -2 cgsched set --mem 10M 1
}

@test "the record counts the CPU time of the whole tree, and its pressure" {
    cgsched submit --shell '(setsid sh -c "while :; do :; done" &); sleep 999'
    wait_until holds 1 '.cpu_seconds > 0.2'
    cgsched cancel --force 1
    holds 1 '.cpu_seconds > 0.2 and .peak_memory > 0 and (.pressure | has("cpu"))'
    equal "$(field 1 enforced.memory)" none
}

@test "pause stops busy grandchildren, through a restart and a signal, until resume" {
    cgsched submit --cpus 0 --shell '(sh -c "while :; do :; done" &); sleep 999'
    wait_until holds 1 '.cpu_seconds > 0.05'
    cgsched pause 1
    wait_until is_frozen 1
    used=$(field 1 cpu_seconds)
    crash_daemon
    cgsched signal -s WINCH 1
    cgsched submit --cpus 0 --shell 'while :; do :; done'
    wait_until holds 2 '.cpu_seconds > 0.2'
    holds 1 ".state == \"paused\" and .cpu_seconds < $used + 0.05"

    cgsched resume 1
    wait_until holds 1 ".cpu_seconds > $used + 0.05"
}

@test "a paused or stopped task that traps SIGTERM runs its trap when cancelled" {
    script='trap "echo trapped >>traps; exit 0" TERM; '$(await_trap 'pid$CGSCHED_TASK_ID')
    cgsched submit --cpus 0 --array 1-2 --grace 1h --shell "$script"
    wait_for_file pid1
    wait_for_file pid2
    cgsched pause 1
    wait_until is_frozen 1
    kill -STOP "$(<pid2)"
    cgsched cancel 1-2
    equal "$(xargs <traps)" "trapped trapped"
}

@test "a program gets its grace time though the shell that ran it dies at once" {
    cat >program <<'END'
trap 'echo >saving; until [ -e go ]; do sleep 0.02; done; echo saved >state; exit' TERM
END
    await_trap ready >>program
    cgsched submit --grace 1h --shell 'echo $$ >shell; sh program; true'
    wait_for_file ready
    cgsched cancel --no-wait 1
    wait_for_file saving
    wait_until is_gone "$(<shell)"
    crash_daemon
    state_is 1 cancelling
    touch go
    wait_for_state 1 cancelled
    equal "$(<state)" saved
}
