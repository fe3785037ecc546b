#!/usr/bin/env bats
# Commands inside a task that runs: exec, alloc, signals for steps, and a task that requeues itself.
# shellcheck disable=SC2016

load helpers
load users

@test "exec runs in the task's cgroup, folder and environment, and passes on streams and status" {
    mkdir there
    COLOUR=red cgsched alloc --cpus 1 --name bench >id
    equal "$(<id) $(field 1 state)" '1 running'
    cd there
    equal "$(cgsched exec 1 cat /proc/self/cgroup)" "$(<"/proc/$(field 1 pid)/cgroup")"
    equal "$(cgsched exec last nproc)" 1
    equal "$(cgsched exec -e SIZE=2 1 sh -c 'echo $COLOUR $SIZE $CGSCHED_TASK_ID ${PWD##*/}')" 'red 2 1 work'
    equal "$(cgsched exec --cwd . 1 -- pwd -P)" "$(pwd -P)"
    equal "$(echo 'echo in; exit' | SHELL=/bin/sh cgsched exec 1)" in
    equal "$(cgsched exec 1 cat /dev/fd/7 7<<<seven)" seven

    run -3 cgsched exec 1 sh -c 'exit 3'
    run -143 cgsched exec 1 sh -c 'kill $$'
    run -127 cgsched exec 1 no-such-program
    contains "$output" "cannot run 'no-such-program': not found"
    state_is 1 running

    cgsched pause 1
    run -125 cgsched exec 1 true
    contains "$output" 'task 1 is paused'
    cgsched cancel 1
    run -125 cgsched exec 1 true
    contains "$output" 'task 1 has ended'
    run -2 cgsched exec ls
}

@test "exec waits for a start, outlives the daemon, hangs up with its client and dies with its task" {
    cgsched start --cpus 1
    cgsched alloc
    background cgsched alloc
    local waiting=$!
    wait_for_state 2 ready
    kill "$waiting"
    exit_code_is "$waiting" 143
    state_is 2 cancelled

    cgsched alloc --no-wait
    mkfifo go
    background cgsched exec 3 sh -c 'echo >began; read -r code <go; exit $code'
    local first=$!
    cgsched cancel 1
    wait_for_file began
    crash_daemon
    echo 7 >go
    exit_code_is "$first" 7

    background cgsched exec 3 sh -c 'trap "echo >hung-up" HUP; setsid sh -c "echo \$\$ >left; exec sleep 999" & wait'
    wait_for_file left
    kill -KILL $!
    wait_for_file hung-up
    is_alive "$(<left)"

    background cgsched exec 3 sh -c 'echo >last; exec sleep 999' 2>err
    wait_for_file last
    cgsched cancel --force 3
    exit_code_is $! 137
    contains "$(<err)" 'killed with its task'
    is_gone "$(<left)"
}

@test "a signal goes to the main process, the steps or all, and to each of them once" {
    cat >listen.py <<'END'
import os, signal, sys
wanted = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP, signal.SIGALRM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
if sys.argv[1] == "main":
    for flags, name in (["--step"], "step"), ([], "other"):
        os.posix_spawnp("cgsched", ["cgsched", "exec", *flags, "1", sys.executable, "listen.py", name], os.environ, setsigmask=[])
with open(sys.argv[1], "w", buffering=1) as log:
    log.write("up ")
    while log.flush() is None:
        log.write(signal.Signals(signal.sigwait(wanted)).name + " ")
END
    heard() { [[ $(<"$1") == "up $2" ]]; }
    cgsched submit --time 1h --signal ALRM@10m --signal-to steps -- python3 listen.py main
    for name in main step other; do wait_for_file "$name"; done
    contains "$(cgsched show 1)" 'SIGALRM to its steps'

    cgsched signal -s HUP --main 1
    wait_until heard main 'SIGHUP '
    cgsched signal -s USR1 --steps 1
    wait_until heard step 'SIGUSR1 '
    cgsched signal -s USR2 1
    wait_until heard step 'SIGUSR1 SIGUSR2 '
    cgsched set --time 601s 1
    wait_until heard step 'SIGUSR1 SIGUSR2 SIGALRM '
    wait_until heard other 'SIGUSR2 '
    wait_until heard main 'SIGHUP SIGUSR2 '
    run -2 cgsched submit --signal-to nobody true
}

@test "a task requeues itself whatever its exit code, but not out of a cancel" {
    cat >job.sh <<'END'
if [ "$CGSCHED_ATTEMPT" = 1 ]; then
    trap : TERM
    cgsched requeue
    echo $? >first
    exit 255
fi
trap 'cgsched requeue 2>second; exit' TERM
END
    await_trap again >>job.sh
    cgsched submit -- sh job.sh
    wait_for_file again
    equal "$(<first)" 0
    cgsched cancel 1
    equal "$(outcome 1) $(field 1 attempt)" 'cancelled cancel 2'
    contains "$(<second)" 'not requeued, as it was cancelled'
    run -2 cgsched requeue
}

@test "only its owner can enter a task, from the command line or the bus" {
    share 'cpus = 2'
    as "$ANN" alloc
    equal "$(as "$ANN" exec 1 id -u) $(as "$ANN" srun --jobid 1 id -u)" "$ANN $ANN"
    for uid in "$BOB" 0; do
        run -125 as "$uid" exec 1 touch entered
        contains "$output" 'only they can enter it'
        run -1 as "$uid" srun --jobid 1 touch entered
        contains "$output" 'another user'
        run -1 setpriv --reuid "$uid" --regid "$uid" --clear-groups \
            busctl --address "unix:path=$(cgsched info --json | jq -r .socket)" call org.cgsched.Scheduler1 \
            /org/cgsched/Scheduler1 org.cgsched.Scheduler1 Exec 'a{sv}' 2 id t 1 argv as 2 touch entered
        contains "$output" 'another user'
    done
    [[ ! -e entered ]]
}
