#!/usr/bin/env bats
# [queue.NAME], the maxima, and `reload`.
# shellcheck disable=SC2016,SC2154

load helpers
load steering
load users

refused() {
    run -2 "${@:2}"
    contains "$output" "$1"
}

@test "without a section there is one queue, and an unknown one is refused" {
    equal "$(cgsched queues --json | jq -c 'map(.name)')" '["default"]'
    refused "there is no queue 'fast'" cgsched submit --queue fast true
}

@test "on a private scheduler, a queue runs so many at once, and can be drained alone" {
    settings 'cpus = 8' '[queue.net]' 'running = 2' '[queue.empty]'
    gated --queue net --array 1-4
    gated --queue empty
    wait_for_states "running running ready ready running"
    says 3 "queue 'net' is at its cap of 2 running tasks"
    contains "$(cgsched queues | xargs)" "net 0 2 2 2 tasks"

    cgsched drain --queue net --reason 'link is down'
    release 1
    gated
    wait_for_states "done running ready ready running running"
    says 3 "queue 'net' is drained: link is down"
    cgsched set --queue empty 4
    wait_for_state 4 running
    cgsched undrain --queue net
    wait_for_state 3 running
}

@test "a wait for a child in a full queue is refused" {
    settings '[queue.one]' 'running = 1'
    run -2 cgsched run --queue one --shell 'cgsched wait "$(cgsched submit --queue one true)"'
    contains "$output" "a place among the running tasks of queue 'one'"
}

@test "a queue's priority holds across users, and a task's own does not" {
    share 'cpus = 1' '[queue.debug]' 'priority = 10'
    gated_as "$ANN"
    started 1
    gated_as "$BOB" --priority 1000
    gated_as "$ANN" --queue debug
    release 1
    wait_for_states "done ready running"
}

@test "small tasks do not starve a large one under a queue's cap" {
    settings 'cpus = 8' '[queue.q]' 'cpus = 2'
    gated --queue q --array 1-2
    started 1 2
    gated --queue q -c 2
    gated --queue q
    release 1
    gated
    wait_for_states "done running ready ready running"
    says 4 "what is left of the cap of queue 'q' is held for task 3"
    release 2
    wait_for_states "done done running ready running"
}

@test "a request over a maximum is refused by name, and a task without a limit gets it" {
    settings 'max-time = 1h' 'max-mem = 200M' 'max-grace = 5s' \
        '[queue.long]' 'max-time = 2d' 'default-time = 3h'
    refused "--time 2h is over the max-time of this scheduler, which is 1h" cgsched submit -t 2h true
    refused "max-time of queue 'long', which is 2d" cgsched submit --queue long -t 3d true
    refused "which is no limit, is over the max-time" cgsched submit -t 0 true
    refused "max-mem" cgsched submit --mem 201M true
    refused "max-mem" cgsched submit --mem 0 true
    refused "max-grace" cgsched submit --grace 6s true
    refused "max-grace" cgsched submit --linger 1h true

    cgsched submit --hold true
    cgsched submit --hold --queue long true
    equal "$(each '.limits | "\(.time):\(.memory):\(.grace)"')" "3600:209715200:5 10800:209715200:5"
    refused "max-time" cgsched set --time 2h 1
    refused "max-time" cgsched set --queue default 2
    refused "max-time" cgsched apply - <<<'{"op": "set", "ids": 1, "changes": {"time": "2h"}}'
    cgsched set --queue long --time 1d 1
    cgsched cancel 1
    refused "max-time" cgsched retry --time 3d 1
    cgsched retry --hold --queue default --time 1m 1
    equal "$(field 1 queue) $(field 1 state)" "default paused"
}

@test "a queue can be for some users and groups alone" {
    share '[queue.staff]' "users = $ANN" "groups = $LAB"
    as "$ANN" submit --queue staff --hold true
    in_lab 60003 submit --queue staff --hold true
    refused "queue 'staff' is only for certain users" as "$BOB" submit --queue staff true
    as "$BOB" submit --hold true
    refused "queue 'staff' is only for certain users" as "$BOB" set --queue staff 3
    contains "$(as "$BOB" queues)" "not open to you"
    cgsched set --all-users --queue staff 3
    equal "$(field 3 queue)" staff
}

@test "a list of users who do not exist opens the queue to nobody" {
    share '[queue.staff]' 'users = no-such-user'
    refused "only for certain users" as "$ANN" submit --queue staff true
    contains "$(cgsched reload 2>&1)" "there is no user 'no-such-user'"
}

@test "retry counts against queued, with the dependents that come back" {
    settings '[users]' 'queued = 4'
    cgsched submit --hold true
    cgsched submit --after 1 --array 1-3 true
    cgsched cancel 1
    cgsched submit --hold true
    refused "to retry 4 more would pass the limit of 4" cgsched retry --hold 1
    cgsched cancel 5
    equal "$(cgsched retry --hold 1)" 1-4
}

@test "reload applies new settings under running tasks" {
    settings 'cpus = 1' '[resources]' 'a = 1' '[queue.old]'
    gated --resource a=1
    gated --queue old
    gated --array 1-3
    started 1
    pid=$(daemon_pid)

    settings 'cpus = 4' 'max-time = 1h' '[resources]' 'b = 2' 'a = 1' '[queue.default]' 'running = 3'
    cgsched reload
    wait_for_states "running ready running running ready"
    says 2 "no longer have its queue 'old'"
    equal "$(cgsched resources --json | jq -c '.resources | map([.name, .total, .used])')" '[["a",1,1],["b",2,0]]'
    equal "$(daemon_pid) $(field 5 limits.time)" "$pid null"

    # What is queued keeps its limits, but what is retried meets the new rules.
    cgsched cancel 5
    cgsched retry 5
    equal "$(field 5 limits.time)" 3600
}

@test "bad settings are refused, and the old ones stay" {
    settings 'cpus = 3'
    cgsched start
    settings 'cpus = 5' '[queue.q]' 'runing = 1'
    refused "cgsched.conf:$((3 + ${TEST_SETTINGS:+1} + 0)): unknown key 'runing'; did you mean 'running'?" cgsched reload
    contains "$output" "the settings stay as they were"
    refused "did you mean 'running'?" cgsched reload --check
    settings 'cpus = 5' "data-dir = $PWD/elsewhere"
    cgsched reload --check
    equal "$(cgsched resources --json | jq .cpus.total)" 3

    contains "$(cgsched reload 2>&1)" "data-dir changes only when the daemon starts"
    equal "$(cgsched resources --json | jq .cpus.total)" 5
    cgsched run true
    [[ ! -e elsewhere ]]
}

@test "reload --check needs no daemon, and names each kind of fault" {
    faulty() {
        settings "${@:2}"
        refused "$1" cgsched reload --check
    }
    faulty "default-time is more than max-time in [queue.q]" '[queue.q]' 'default-time = 2h' 'max-time = 1h'
    faulty "is not requeue, freeze or no" '[queue.q]' 'preemptible = suspend'
    faulty "for no limit, remove the line" '[queue.q]' 'gpus = 0'
    faulty "names nobody" '[queue.q]' 'users ='
    faulty "is not a name" '[queue.a b]'
    faulty "'running' belongs under [queue.NAME]" 'running = 1'
    faulty "it must be more than 0" '[users]' 'weight = 0'
    settings '[queue.q]' 'mem = 1G'
    contains "$(cgsched reload --check 2>&1)" "does not count tasks that have no --mem"
    [[ ! -e $CGSCHED_DIR/socket ]]
}

@test "a --notify cannot be turned into work for a queue that is closed to its owner" {
    share '[queue.staff]' "users = $ANN"
    as "$BOB" submit --notify true true
    wait_for_states "done done"
    refused "runs in the default queue" as "$BOB" retry --queue staff 2
    refused "without CPUs or GPUs" as "$BOB" retry --cpus 1 2
    as "$BOB" retry 2
}

@test "the next step after a time limit is one that max-time allows" {
    settings 'max-time = 1s'
    cgsched submit --time 600ms sleep 999
    cgsched submit --cpus 0 sleep 999
    wait_for_states "timeout timeout"
    contains "$(cgsched show 2)" "that is its queue's max-time"
    hint=$(cgsched show 1 | sed -n 's/^to run it again for longer: //p')
    equal "$hint" "cgsched retry --time 1s 1"
    $hint
}

@test "a submit warns of a drained queue, and of a queue's name given as Slurm's partition" {
    settings '[queue.debug]'
    cgsched drain --queue debug --reason 'being moved'
    contains "$(cgsched submit --queue debug true 2>&1)" "is drained, so the task waits: being moved"
    contains "$(cgsched submit --hold --partition debug true 2>&1)" "this machine's queue: --queue debug"
    contains "$(cgsched metrics)" 'cgsched_queue_queued_tasks{queue="debug"} 1'
    contains "$(cgsched metrics)" 'cgsched_queue_drained{queue="debug"} 1'
}

@test "a task says that a cap is in its way, even while the pool is full too" {
    settings 'cpus = 4' '[queue.q]' 'cpus = 3'
    gated --queue q -c 2
    gated -c 2
    started 1 2
    gated --queue q -c 2
    says 3 "needs 2 CPUs, and queue 'q' has too little left of its cap of 3 CPUs"
}
