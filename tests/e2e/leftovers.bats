# shellcheck disable=SC2016 # the tasks' shells expand these
# The processes that outlive a task's main process, and the peak of the whole tree.

load helpers

# Writes its pid to `left`, and then `late` once `gate` is there.
WRITER='(echo $BASHPID >left; until [ -e gate ]; do sleep 0.02; done; echo whole >late) &'

# Shell code that leaves a sleep behind, once that has its own name.
idler() {
    echo 'sleep 999 & echo $! >left; until [ "$(</proc/$!/comm)" = sleep ]; do :; done;'
}

has_no_main_process() {
    # Both come from one record, as a task that has yet to start has no pid either.
    [[ $(field "$1" 'pid, .state' | xargs) == "null running" ]]
}

@test "a task ends, and its dependent starts, only when what it left has finished" {
    cgsched submit --linger 1m --bash "$WRITER"
    cgsched submit --after 1 -- cat late
    wait_for_file left
    wait_until has_no_main_process 1
    equal "$(field 2 state)" waiting
    touch gate
    cgsched wait 2
    equal "$(cgsched logs 2) $(field 1 killed)" "whole null"
}

@test "what does not finish is killed and named, and the exit code stands" {
    run -0 --separate-stderr cgsched run --linger 50ms --bash "$(idler) exit 0"
    # shellcheck disable=SC2154 # set by run
    contains "$stderr" "killed what it left running: sleep (--linger gives more time)"
    equal "$(outcome 1) $(field 1 'killed[]')" "done exit sleep"
    is_gone "$(<left)"

    run -3 cgsched run --linger 0 --bash "$(idler) exit 3"
    contains "$(field 2 message)" "exited with code 3; killed what it left running: sleep"
    cgsched submit --linger 0 --bash "$(idler) exit 0"
    run -0 cgsched wait 3
    contains "$output" "task 3 left processes running"
}

@test "the time limit ends the lingering, without failing the task" {
    cgsched submit --linger 1h --time 1h --bash "$(idler) exit 0"
    wait_until has_no_main_process 1
    cgsched set --time 1s 1
    cgsched wait 1
    equal "$(outcome 1) $(field 1 'killed[]')" "done exit sleep"
}

@test "a cancel does not wait for the lingering" {
    cgsched submit --linger 1h --bash "$WRITER"
    wait_for_file left
    wait_until has_no_main_process 1
    cgsched cancel 1
    equal "$(outcome 1)" "cancelled cancel"
    is_gone "$(<left)"
}

@test "without a daemon, the keeper lets them finish, or kills and names them" {
    local hold='echo $$ >main$CGSCHED_TASK_ID; until [ -e go ]; do sleep 0.02; done;'
    cgsched submit --cpus 0 --linger 1m --bash "$hold ${WRITER/left/writer}"
    cgsched submit --cpus 0 --linger 50ms --bash "$hold $(idler) exit 0"
    wait_for_file main1
    wait_for_file main2
    cgsched stop
    touch go
    wait_for_file left
    wait_until is_gone "$(<left)"
    wait_until is_gone "$(<main1)"
    touch gate
    wait_for_file late
    cgsched start
    cgsched wait 1-2
    equal "$(field 1 killed) $(field 2 'killed[]')" "null sleep"
}

@test "a process that is left and passes the memory limit fails the task" {
    run -125 cgsched run --mem 50M --linger 1m --bash \
        '(sleep 0.3; python3 -c "import time; x = b\"x\" * (150 << 20); time.sleep(999)") &'
    equal "$(outcome 1)" "failed oom"
}

peak_is_above() {
    (($(field "$1" 'peak_memory // 0') > $2 << 20))
}

@test "the peak is of the whole tree, counts shared pages once, and never falls" {
    cat >pool.py <<'END'
import multiprocessing, os, time
shared = b"s" * (100 << 20)
def work(_):
    own = b"x" * (40 << 20)
    while not os.path.exists("gate"):
        time.sleep(0.02)
with multiprocessing.Pool(4) as pool:
    pool.map(work, range(4), 1)
open("shrunk", "w").write("yes")
while not os.path.exists("end"):
    time.sleep(0.02)
END
    cgsched submit python3 pool.py
    wait_until peak_is_above 1 260
    touch gate
    wait_for_file shrunk
    crash_daemon
    peak_is_above 1 260
    touch end
    cgsched wait 1
    peak_is_above 1 260
    run ! peak_is_above 1 400
}

@test "set changes the time of a task that lingers already" {
    cgsched submit --linger 1h --bash "$(idler) exit 0"
    wait_until lingers 1
    equal "$(cgsched signal -s KILL 1 2>/dev/null)" ""
    cgsched set --linger 0 1
    cgsched wait 1
    contains "$(cgsched list)" "killed what it left"
}

lingers() {
    [[ $(field "$1" message) == *"main process has exited"* ]]
}
