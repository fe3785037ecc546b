# What is true only where no cgroup can be made, and subreapers hold the tasks.
# shellcheck disable=SC2016,SC2154

load ../e2e/helpers

# Leaves behind a double fork in a session of its own that ignores SIGTERM, with its pid in a file.
ESCAPE='(setsid sh -c "trap \"\" TERM; echo \$\$ >escaped; exec sleep 999" &)'
GATE='until [ -e go ]; do sleep 0.02; done'

finding() {
    jq -r --arg check "$1" ".[] | select(.check == \$check) | .$2" doctor.json
}

parent_of() {
    ps -o ppid= -p "$1" | tr -d ' '
}

@test "the first command, info, doctor and each record say what is weaker, and how to get cgroups" {
    run -0 --separate-stderr cgsched run --mem 100M --cpus 1 true
    contains "$stderr" "tasks get no cgroups, so limits are held by sampling and affinity"
    equal "${#stderr_lines[@]}" 2
    cgsched stop
    run -0 cgsched run true
    equal "$output" ""

    equal "$(cgsched show --json 1 | jq -c '[.tracking, .cgroup, .enforced.cpu, .enforced.memory]')" \
        '["subreaper",null,"affinity","sampled"]'
    contains "$(cgsched show 1)" "by a subreaper"
    equal "$(cgsched info --json | jq -r '.tracking, (.warning | split("\n") | length)')" $'subreaper\n2'

    cgsched doctor --json >doctor.json
    equal "$(finding cgroup status) $(finding subreaper status) $(finding memory status)" "warning ok warning"
    contains "$(finding io_uring detail)" "uses epoll"
    contains "$(finding clone3 detail)" "started by clone"
    equal "$(jq 'map(select(.status != "ok" and .fix == null))' doctor.json)" "[]"
}

@test "with a home that cannot be written, a command and doctor say to set CGSCHED_DIR" {
    homeless() { env -u CGSCHED_DIR -u XDG_STATE_HOME HOME=/ cgsched --private "$@"; }
    run -125 homeless run true
    contains "$output" "set CGSCHED_DIR to a folder that you can write to"
    run -1 homeless doctor
    contains "$output" "set CGSCHED_DIR to a folder that you can write to"
}

@test "a Python program that starts the scheduler says so too" {
    PYTHONPATH=$SOURCE_ROOT/python run -0 python3 -c 'import cgsched; cgsched.Client().call("Info")'
    contains "$output" "tasks get no cgroups"
}

@test "strict refuses every task, starts none that is queued, and doctor fails" {
    cgsched submit --hold true
    settings "strict = yes"
    cgsched reload
    run -2 cgsched submit true
    contains "$output" "'strict = yes', but tasks get no cgroups"
    cgsched stop
    run -125 cgsched resume 1
    contains "$output" "'strict = yes', but tasks get no cgroups"
    run -1 cgsched doctor
    contains "$output" "no task can run, as the settings say 'strict = yes'"
    settings
    equal "$(cgsched list --all --json | jq -c 'map(.state)')" '["paused"]'
}

@test "a double fork with setsid dies with its task, and a neighbour's does not" {
    mkdir cancelled exits neighbour
    (cd cancelled && cgsched submit --cpus 0 --grace 0.1s --shell "$ESCAPE; sleep 999")
    (cd exits && cgsched submit --cpus 0 --linger 0 --shell "$ESCAPE; $GATE")
    (cd neighbour && cgsched submit --cpus 0 --shell "$ESCAPE; sleep 999")
    for folder in cancelled exits neighbour; do wait_for_file $folder/escaped; done
    cgsched cancel 1
    is_gone "$(<cancelled/escaped)"
    touch exits/go
    cgsched wait 2
    is_gone "$(<exits/escaped)"
    equal "$(field 2 'killed | length')" 1
    is_alive "$(<neighbour/escaped)"
}

@test "a process that forks and exits without rest is caught, in a new session each time too" {
    exec {lock}>lock
    for step in pass 'os.setsid()'; do
        rm -f began
        id=$(cgsched submit -- flock lock python3 -c "
import os, time
if os.fork():
    time.sleep(999)
open('began', 'w').write('yes')
until = time.time() + 100
while time.time() < until and os.fork() == 0:
    $step
os._exit(0)" {lock}>&-)
        wait_for_file began
        timeout "$PATIENCE" cgsched cancel --force "$id"
        flock --nonblock "$lock"
        flock --unlock "$lock"
    done
}

@test "what exec left is in the task: it is paused, counted and killed with it" {
    cgsched submit sleep 999
    cgsched exec 1 sh -c "$ESCAPE; until [ -s escaped ]; do sleep 0.02; done"
    cgsched pause 1
    wait_until grep -q '^State:.T' "/proc/$(<escaped)/status"
    cgsched resume 1
    wait_until grep -q '^State:.S' "/proc/$(<escaped)/status"
    cgsched cancel --force 1
    is_gone "$(<escaped)"
}

@test "an orphan's memory counts against the limit, and its CPU time is in the record" {
    cgsched submit --mem 50M --shell \
        '(setsid python3 -c "import time; x = b\"x\" * (100 << 20); time.sleep(999)" &); sleep 999'
    cgsched submit --shell '(python3 -c "
import time
while time.process_time() < 0.3: pass" &) | cat'
    run -1 cgsched wait 1 2
    equal "$(outcome 1), $(outcome 2)" "failed oom, done exit"
    cgsched show --json 2 | jq -e '.cpu_seconds >= 0.3'
}

@test "a process whose main thread has exited is still held to --mem" {
    cgsched submit --mem 50M python3 -c "
import ctypes, threading, time
def fill():
    while open('/proc/self/stat').read().split()[2] != 'Z':
        time.sleep(0.01)
    x = b'x' * (100 << 20)
    time.sleep($PATIENCE)
threading.Thread(target=fill).start()
ctypes.CDLL(None).pthread_exit(0)"
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed oom"
}

@test "a child that is between vfork and exec does not count its parent's memory again" {
    mkfifo gate
    cgsched submit --mem 150M python3 -c "
import os
x = b'x' * (100 << 20)
os.posix_spawn('/bin/true', ['true'], {}, file_actions=[
    (os.POSIX_SPAWN_OPEN, 8, 'spawned', os.O_CREAT, 0o600),
    (os.POSIX_SPAWN_OPEN, 9, 'gate', os.O_RDONLY, 0)])
os.wait()"
    wait_until test -e spawned
    for _ in 1 2 3; do # each of these is killed by another round of samples
        run ! cgsched run --cpus 0 --pids 1 --shell 'sleep 999 & wait'
    done
    exec {gate}<>gate
    cgsched wait 1
    exec {gate}>&-
    cgsched show --json 1 | jq -e '.peak_memory < 150 * 1048576'
}

@test "a task whose subreaper is killed fails, and leaves no survivor" {
    cgsched submit --cpus 0 sleep 999
    cgsched submit --cpus 0 --shell "$ESCAPE; sleep 999"
    wait_for_file escaped
    wait_for_state 2 running
    kill -KILL "$(parent_of "$(field 2 pid)")"
    run -1 cgsched wait 2
    equal "$(outcome 2) $(field 2 signal)" "failed signal 9"
    wait_until is_gone "$(<escaped)"
    wait_for_state 1 running
    is_alive "$(field 1 pid)"
}

@test "a task that has stopped its subreaper can be cancelled" {
    cgsched submit --shell "$ESCAPE; kill -STOP \$PPID; echo >stopped; sleep 999"
    wait_for_file escaped
    wait_for_file stopped
    cgsched cancel --grace 100ms 1
    equal "$(field 1 state)" cancelled
    is_gone "$(<escaped)"
}

# ends_unwatched: task 1 exits with 7 while neither a daemon nor a keeper runs.
ends_unwatched() {
    local keeper subreaper
    cgsched submit --shell "$GATE; exit 7"
    wait_for_state 1 running
    keeper=$(cgsched info --json | jq .keeper_pid)
    subreaper=$(parent_of "$(field 1 pid)")
    crash_daemon
    kill -KILL "$keeper"
    wait_until is_gone "$keeper"
    touch go
    wait_until is_gone "$subreaper"
}

@test "an exit status outlives the daemon and the keeper" {
    ends_unwatched
    run -1 cgsched wait 1
    equal "$(outcome 1) $(field 1 exit_code)" "failed exit 7"
}

@test "an exit status from another life of the folder is not trusted" {
    ends_unwatched
    mv "$CGSCHED_DIR/trees" before
    cp -a before "$CGSCHED_DIR/trees"
    run -1 cgsched wait 1
    contains "$output" "tasks get no cgroups"
    equal "$(outcome 1)" "failed lost"
    contains "$(field 1 message)" "restart of the container"
}

@test "a cancel spares other tasks, though their subreapers have come under the cancelled task's" {
    cgsched submit --cpus 0 --shell "$GATE; cgsched submit --cpus 0 --detach sleep 999 >id; sleep 999"
    wait_for_state 1 running
    keeper=$(cgsched info --json | jq .keeper_pid)
    crash_daemon
    kill -KILL "$keeper"
    wait_until is_gone "$keeper"
    touch go # so task 1 starts the next daemon and keeper
    wait_for_file id
    wait_for_state 2 running
    subreaper=$(parent_of "$(field 2 pid)")
    keeper=$(cgsched info --json | jq .keeper_pid)
    kill -KILL "$keeper"
    wait_until is_gone "$keeper"
    equal "$(parent_of "$subreaper")" "$(parent_of "$(field 1 pid)")"

    cgsched cancel --force 1
    is_alive "$subreaper"
    state_is 2 running
}

@test "an orphan with no environment finds its scheduler, and submits a child of its task" {
    cgsched run --shell "(setsid env -i $BUILD_DIR/cgsched submit true >id &); until [ -s id ]; do sleep 0.02; done"
    equal "$(field "$(<id)" parent)" 1
}
