# What every end-to-end test shares; a file begins with `load helpers`.
#
# Each test gets a scheduler of its own in $CGSCHED_DIR, which the first command starts, and an
# empty current folder. A file that needs more defines setup() or teardown() itself, and calls
# scheduler_setup or scheduler_teardown from there. $TEST_SETTINGS is a line for every scheduler's
# settings.

bats_require_minimum_version 1.5.0

# shellcheck source=json.bash
source "${BASH_SOURCE[0]%/*}/json.bash"

# The programs come from $BUILD_DIR, $CGSCHED_BUILD or build/; without those, from PATH.
SOURCE_ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)
BUILD_DIR=${BUILD_DIR:-${CGSCHED_BUILD:-build}}
[[ $BUILD_DIR == /* ]] || BUILD_DIR=$SOURCE_ROOT/$BUILD_DIR
[[ ! -x $BUILD_DIR/cgsched ]] || PATH=$BUILD_DIR:$PATH

# Seconds that wait_until allows. Only a test that fails takes that long.
PATIENCE=${PATIENCE:-60}

scheduler_setup() {
    export CGSCHED_DIR=$BATS_TEST_TMPDIR/scheduler
    # Programs that run unseen, such as a task's, leave their reports here too.
    export ASAN_OPTIONS=${ASAN_OPTIONS:+$ASAN_OPTIONS:}log_path=$BATS_TEST_TMPDIR/sanitizer
    # Beside ASan, GCC's UBSan writes its report to stderr, and only its summary to the file.
    export UBSAN_OPTIONS=${UBSAN_OPTIONS:+$UBSAN_OPTIONS:}print_stacktrace=1:print_summary=1
    UBSAN_OPTIONS+=:log_path=$BATS_TEST_TMPDIR/sanitizer
    unset CGSCHED_DRIVER NO_COLOR
    BACKGROUND_PIDS=()
    mkdir "$BATS_TEST_TMPDIR/work"
    cd "$BATS_TEST_TMPDIR/work" || return
    [[ -z ${TEST_SETTINGS:-} ]] || settings ''
}

# Lists the processes whose current folder is the test's, which are mostly those of its tasks.
show_processes() (
    cd / || exit
    find /proc/[0-9]*/cwd -maxdepth 0 -lname "$BATS_TEST_TMPDIR/*" 2>/dev/null | cut -d/ -f3 |
        xargs -r ps -o pid,ppid,stat,wchan,args | cut -c1-160 | head -n 40
)

# Halts the scheduler, and fails if that fails or anything was reported on the way.
scheduler_teardown() {
    local pid failed=0
    [[ -n ${BATS_TEST_COMPLETED:-}${BATS_TEST_SKIPPED:-} ]] || show_processes || true
    for pid in "${BACKGROUND_PIDS[@]}"; do
        if [[ $(jobs -pr) =~ (^|[[:space:]])$pid($|[[:space:]]) ]]; then
            kill -KILL "$pid" 2>/dev/null || true
        fi
    done
    if [[ -d $CGSCHED_DIR ]]; then
        timeout "$PATIENCE" cgsched halt --force >/dev/null || failed=1
    fi

    # A sanitizer's file need not hold a finding. A process that is killed while it checks for leaks
    # at its exit leaves a remark there, such as "Unable to get registers from thread 7".
    if grep -qsE 'Sanitizer|runtime error:|Assertion .* failed' \
        "$BATS_TEST_TMPDIR"/sanitizer.* "$CGSCHED_DIR"/*.log; then
        failed=1
    fi
    if ((failed)) || [[ -z ${BATS_TEST_COMPLETED:-} ]]; then
        cat "$BATS_TEST_TMPDIR"/sanitizer.* 2>/dev/null || true
        tail -n 60 "$CGSCHED_DIR"/*.log 2>/dev/null || true
    fi
    return "$failed"
}

setup() {
    scheduler_setup
}

teardown() {
    scheduler_teardown
}

# wait_until COMMAND...: tries it until it succeeds.
wait_until() {
    local deadline=$((SECONDS + PATIENCE)) delay=1
    until "$@"; do
        if ((SECONDS >= deadline)); then
            echo "gave up waiting until: $*" >&2
            return 1
        fi
        sleep "$((delay / 100)).$((delay / 10 % 10))$((delay % 10))"
        delay=$((delay < 16 ? delay * 2 : delay))
    done
}

# background COMMAND...: starts it with its pid in $!; it is killed at the end if it still runs.
background() {
    "$@" 3>&- &
    BACKGROUND_PIDS+=("$!")
}

# exit_code_is PID CODE: waits for a background command.
exit_code_is() {
    local code=0
    wait_until is_gone "$1"
    wait "$1" || code=$?
    equal "$code" "$2"
}

# equal ACTUAL EXPECTED
equal() {
    [[ $1 == "$2" ]] && return
    printf 'expected: %s\n  actual: %s\n' "$2" "$1" >&2
    return 1
}

# contains TEXT PART
contains() {
    [[ $1 == *"$2"* ]] && return
    printf 'expected to find: %s\nin: %s\n' "$2" "$1" >&2
    return 1
}

# lacks TEXT PART
lacks() {
    [[ $1 != *"$2"* ]] && return
    printf 'expected not to find: %s\nin: %s\n' "$2" "$1" >&2
    return 1
}

# field ID KEY: a key of the task's record; KEY may be any jq path, such as limits.cpus.
field() {
    json_value "$(cgsched show --json "$1")" "$2"
}

# outcome ID: "STATE REASON", such as "failed timeout".
outcome() {
    local record
    record=$(cgsched show --json "$1")
    echo "$(json_value "$record" state) $(json_value "$record" reason)"
}

# state_is ID STATE
state_is() {
    [[ $(field "$1" state) == "$2" ]]
}

# wait_for_state ID STATE
wait_for_state() {
    wait_until state_is "$1" "$2"
}

# wait_for_file PATH: until it exists and is not empty.
wait_for_file() {
    wait_until test -s "$1"
}

# await_trap FILE: prints the end of a script that has set a trap. It waits so that the trap can run
# at once, and writes the script's pid to FILE when a signal is sure to end its child too. That is
# not so after `echo >FILE; sleep 999 & wait`: a child that is still a copy of the shell loses it.
await_trap() {
    echo "sh -c \"echo \$\$ >$1; exec sleep 999\" & wait"
}

# is_gone PID: the process has ended, even if nobody has reaped it.
is_gone() {
    local stat
    { read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 0
    [[ ${stat##*) } == [ZX]* ]]
}

is_alive() {
    ! is_gone "$1"
}

# Whether a scheduler would have cgroups here. It starts none.
has_cgroups() {
    cgsched doctor --json | jq -e 'any(.check == "cgroup.kill")' >/dev/null
}

# needs_cgroups WHY
needs_cgroups() {
    has_cgroups || skip "it takes cgroups: $1"
}

# The folder that has one such as 7.2 for each attempt: the tasks' cgroup, or what takes its place.
trees_folder() {
    cgsched info --json | jq -r 'if .cgroup then .cgroup + "/tasks" else .state_dir + "/trees" end'
}

# is_frozen ID: by its cgroup, or without one by SIGSTOP.
is_frozen() {
    local cgroup pid
    read -r cgroup pid < <(cgsched show --json "$1" | jq -r '"\(.cgroup) \(.pid)"')
    if [[ $cgroup == null ]]; then
        grep -q '^State:.T' "/proc/$pid/status"
    else
        grep -qx 'frozen 1' "$cgroup/cgroup.events"
    fi
}

# Starts the daemon, for a test that reads stderr. The first command may warn about the machine.
start_quietly() {
    cgsched info >/dev/null 2>&1
}

daemon_pid() {
    json_value "$(cgsched info --json)" pid
}

# Kills the daemon with SIGKILL. Tasks run on, and the next command starts another.
crash_daemon() {
    local pid
    pid=$(daemon_pid)
    kill -KILL "$pid"
    wait_until is_gone "$pid"
}

# settings LINE...: writes the settings file, for a daemon that has not started yet.
settings() {
    mkdir -p "$CGSCHED_DIR"
    chmod 700 "$CGSCHED_DIR"
    local common=${TEST_SETTINGS:-}
    [[ $* != *"${common%%=*}="* ]] || common= # a key can be set only once
    printf '%s\n' ${common:+"$common"} "$@" >"$CGSCHED_DIR/cgsched.conf"
}
