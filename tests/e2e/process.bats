# shellcheck disable=SC2016 # the tasks' shells expand these
# What a task's process starts with: its limits, its shell, its files and its input; and signals.

load helpers

@test "a task has the limits and priority of its submitter, not of the daemon" {
    cgsched start
    (
        ulimit -s 16000 -n 900
        ulimit -S -n 500
        nice -n 3 cgsched submit --hold --bash 'echo $(ulimit -s; ulimit -Sn; ulimit -Hn; nice)'
        echo '{"argv": ["sh", "-c", "ulimit -n"]}' | cgsched apply -
    )
    crash_daemon
    cgsched resume 1
    cgsched wait 1-2
    equal "$(cgsched logs 1)" "16000 500 900 $(nice -n 3 nice)"
    equal "$(cgsched logs 2)" 500
    equal "$(cgsched run --bash 'ulimit -a')" "$(ulimit -a)"
}

@test "a limit that the scheduler cannot give is warned of" {
    prlimit --nofile=200 setpriv --bounding-set -sys_resource cgsched start ||
        prlimit --nofile=200 cgsched start
    equal "$(cgsched run --bash 'ulimit -n' 2>said)" 200
    contains "$(<said)" "lower 'ulimit -n' than you have"
}

@test "a group that the scheduler lacks is warned of" {
    ((EUID == 0)) || skip "only root can join a group at will"
    cgsched start
    run -0 setpriv --groups 4242 cgsched submit true
    contains "$output" "not in your group 4242"
}

@test "--bash runs the line with bash, with exported functions" {
    echo 'WHICH=venv' >activate
    # shellcheck disable=SC2317 # the task calls it
    greet() { echo "hello $1"; }
    export -f greet
    start_quietly
    run -0 cgsched run --bash 'source ./activate; greet $WHICH'
    equal "$output" "hello venv"
}

@test "patterns in the names of outputs are filled in, and the folders are made" {
    cgsched submit true
    run -0 cgsched submit -n fit --array 7-8 -o 'logs/%u/%x_%A_%3a_%j_100%%.out' \
        --error 'err/%a' --shell 'echo out {}; echo err {} >&2'
    equal "$output" 2-3
    cgsched wait 2-3
    equal "$(cat "logs/$(id -un)"/{fit_2_007_2,fit_2_008_3}_100%.out err/7 err/8)" \
        $'out 7\nout 8\nerr 7\nerr 8'
    cgsched set --name other 3
    equal "$(cgsched logs 3)" "out 8"

    cgsched run -o '%x.out' /bin/echo nameless
    equal "$(<echo.out)" nameless
}

@test "a value or a name is not read as a pattern" {
    cgsched submit --grid 'v=%j' -n '%j{v}' -o '{v}-%x-%j' -- echo '{v}'
    echo a | cgsched submit --each - -I % -o '%j' -- echo %
    cgsched wait 1-2
    equal "$(cat %j-%j%j-1 aj)" $'%j\na'
}

@test "writing to /dev/stderr leaves no NULs" {
    cgsched run -o out --shell 'echo a long first line; echo x >/dev/stderr; echo last'
    equal "$(od -c out)" "$(printf 'x\nlast\n' | od -c)"
    cgsched run --error err --shell 'echo a long first line >&2; echo x >/dev/stderr; echo last >&2'
    equal "$(od -c err)" "$(printf 'x\nlast\n' | od -c)"
}

@test "two spellings of one file lose nothing, and stdout alone in a file can seek" {
    cgsched run -o both --error ./both --shell 'echo one; echo two >&2; echo three'
    equal "$(<both)" $'one\ntwo\nthree'
    cgsched run -o data --error err python3 -c 'import os; os.write(1, b"..c"); os.pwrite(1, b"ab", 0)'
    equal "$(<data)" abc
}

@test "--stdin gives each task a file, or what was piped to the submit" {
    echo first >1.in
    echo second >2.in
    cgsched submit --array 1-2 --stdin '{}.in' cat
    printf 'a\0b' | cgsched submit --hold --retries 1 --retry-delay 0 --stdin - \
        --shell 'tr "\0" -; [ $CGSCHED_ATTEMPT = 2 ]'
    cgsched submit --stdin <(echo substituted) cat
    crash_daemon
    cgsched resume 3
    cgsched wait 1-4
    equal "$(cgsched logs --no-prefix 1-2) $(cgsched logs 3) $(cgsched logs 4)" $'first\nsecond a-b substituted'
    equal "$(cgsched run --stdin 1.in cat <2.in)" first

    run -125 cgsched run --stdin missing cat
    contains "$output" "cannot open 'missing'"
}

@test "input that cannot be kept is refused, with the way out" {
    run -2 cgsched submit --stdin - cat </dev/zero
    contains "$output" "the limit is 16M"
    contains "$output" "save it in a file"
    run -2 cgsched submit --stdin - --each - echo {} <<<a
    contains "$output" "cannot both read stdin"
    run -2 cgsched actor start a --stdin - -- cat <<<a
    contains "$output" "reads its calls on stdin"
}

@test "run passes on its descriptors, also to a task that starts after a restart" {
    cgsched drain
    background cgsched run --bash 'cat <&7 >&20' 7<<<through 20>out
    local client=$!
    wait_for_state 1 ready
    crash_daemon
    cgsched undrain
    exit_code_is "$client" 0
    equal "$(<out)" through
    equal "$(cgsched run ls /proc/self/fd 5</dev/null 6</dev/null)" "$(ls /proc/self/fd 5</dev/null 6</dev/null)"
}

@test "--unbuffered keeps what a killed program had printed" {
    unset PYTHONUNBUFFERED
    local program='print("epoch 1"); open("printed", "w").write("yes"); import time; time.sleep(999)'
    cgsched submit --unbuffered python3 -c "$program"
    wait_for_file printed
    cgsched cancel --force 1
    equal "$(cgsched logs 1)" "epoch 1"

    cgsched submit -u --shell '{ echo "epoch 2"; sleep 999; } | sed s/2/3/'
    wait_until logs_are 2 "epoch 3"
}

logs_are() {
    [[ $(cgsched logs "$1") == "$2" ]]
}

@test "signal --main spares the workers, and works before the keeper has reported the start" {
    cat >train.py <<'END'
import multiprocessing, os, signal, time
with multiprocessing.Pool(2) as pool:
    workers = {child.pid for child in multiprocessing.active_children()}
    signal.signal(signal.SIGUSR1, lambda *_: open("saved", "w").write("yes"))
    open("ready", "w").write("yes")
    while not os.path.exists("saved"):
        time.sleep(0.02)
    pool.map(time.sleep, [0.05] * 2)
    print(workers == {child.pid for child in multiprocessing.active_children()})
END
    cgsched submit python3 train.py
    wait_for_file ready
    equal "$(cgsched signal --main -s USR1 1)" 1
    cgsched wait 1
    equal "$(cgsched logs 1)" True

    # With the keeper stopped, the daemon cannot hear of the start.
    local keeper
    keeper=$(cgsched info --json | jq .keeper_pid)
    kill -STOP "$keeper"
    cgsched submit sleep 999
    wait_until start_is_sent 2
    run cgsched signal --main -s USR1 2
    kill -CONT "$keeper"
    equal "$output" 2
    run -1 cgsched wait 2
    equal "$(field 2 signal)" "$(kill -l USR1)"
}

start_is_sent() {
    [[ $(field "$1" 'cgroup // .tracking') != null ]]
}

@test "run forwards SIGUSR1, and pauses its task on SIGTSTP" {
    background cgsched run --shell 'trap "exit 7" USR1; echo >ready; while :; do sleep 0.02; done'
    local client=$!
    wait_for_file ready
    kill -USR1 "$client"
    exit_code_is "$client" 7

    set -m # the kernel does not stop a process group that has no parent to resume it
    background cgsched run sleep 999
    client=$!
    set +m
    wait_for_state 2 running
    kill -TSTP "$client"
    wait_for_state 2 paused
    wait_until is_stopped "$client"
    kill -CONT "$client"
    wait_for_state 2 running
}

@test "run outlives a SIGUSR1 that comes before its submit is answered" {
    daemon=$(cgsched info --json | jq .pid)
    kill -STOP "$daemon"
    background cgsched run --hold true
    local client=$!
    has_socket() { [[ -n $(find "/proc/$client/fd" -lname 'socket:*' ! -name '[012]') ]]; }
    wait_until has_socket
    kill -USR1 "$client"
    kill -CONT "$daemon"
    has_taken_signal() { grep -qs '^ShdPnd:\s0*$' "/proc/$client/status" || is_gone "$client"; }
    wait_until has_taken_signal
    wait_until cgsched cancel 1
    exit_code_is "$client" 125
}

is_stopped() {
    [[ $(ps -o state= "$1") == T ]]
}

@test "times are read as Slurm reads them, but a date is no delay" {
    for time in 2-12 2-00:30 1-02:00:05; do
        cgsched submit --hold -t "$time" true
    done
    equal "$(cgsched list --json --all | jq -c 'map(.limits.time)')" "[216000,174600,93605]"
    run -2 cgsched submit --begin 12-25 true
    run -2 cgsched submit -t 30:00 true
}

@test "a name or key that a placeholder makes too long is refused" {
    { echo short; printf '%05000d\n' 1; } >lines
    run -2 cgsched submit --each lines --name 'n{}' -- true {}
    contains "$output" "row 2 of the sweep makes a name of 5001 bytes: the limit is 1024"
    run -2 cgsched submit --each lines --key '{}' -- true {}
    cgsched submit --hold --each lines -- true {}
    run -2 cgsched set --name '{}' 1-2
}

@test "/dev/stdout and /dev/stderr as outputs are the task's own streams, or are refused" {
    equal "$(cgsched run -o /dev/stdout echo out)" out
    cgsched submit --error /dev/stderr --shell 'echo mine >&2'
    cgsched wait 2
    equal "$(cgsched logs --stderr 2)" mine
    run -2 cgsched submit --error /dev/stdout true
    cgsched run -o /dev/./stdout echo mine
    run ! grep mine "$CGSCHED_DIR/daemon.log"
}
