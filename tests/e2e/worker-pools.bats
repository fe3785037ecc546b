# Worker pools, the protocol "task", and streams.
# shellcheck disable=SC2016 # workers expand their own scripts

load helpers
load users

setup() {
    scheduler_setup
    settings "cpus = 2"
}

start_pool() {
    cgsched actor start pool --pool "$@" -- "$BUILD_DIR/tests/programs/call-worker" >/dev/null
}

start_counter() {
    cgsched actor start pool --protocol task --restarts 0 -- "$BUILD_DIR/tests/programs/call-worker"
}

stream() {
    "$BUILD_DIR/tests/programs/stream-calls" pool
}

n_workers_is() {
    [[ $(cgsched actor list --json | jq '.[0].workers | length') == "$1" ]]
}

has_printed() {
    [[ $(cgsched logs "$1") == "$2" ]]
}

cpus_used() {
    cgsched resources --json | jq .cpus.used
}

@test "a pool's calls share a worker, but each has its own logs, inputs, result and reservation" {
    start_pool --idle 1h
    first=$(cgsched call --async --name one pool 'echo out $ID; echo err >&2; echo $PPID >&3')
    worker=$(cgsched fetch "$first")
    quiet=$(cgsched call --async pool 'head -c 100000 /dev/zero >&3')
    cgsched wait "$quiet"
    last=$(cgsched call --async --input "$first,$quiet" pool 'echo last; echo $PPID $(cat "$1") $(wc -c <"$2") >&3')
    equal "$(cgsched fetch "$last")" "$worker $worker 100000"
    equal "$(cgsched logs "$first")/$(cgsched logs --stderr "$first")" "out $first/err"
    equal "$(cgsched logs "$quiet")/$(cgsched logs "$last")" "/last"
    equal "$(field "$first" name) $(field "$first" kind)" "one call"
    equal "$(cpus_used)" 0

    wide=$(cgsched call --async --cpus 2 pool 'echo $CPUS >&3; echo >busy; until [ -e go ]; do sleep 0.02; done')
    behind=$(cgsched call --async pool '=behind')
    wait_for_file busy
    equal "$(cpus_used) $(field "$behind" state)" "2 ready"
    [[ $(field "$wide" pid) != "$worker" ]]
    run -2 cgsched set --mem 1G "$wide"
    contains "$output" "keeps its limits"
    touch go
    equal "$(cgsched fetch "$wide") $(cgsched fetch "$behind")" "2 behind"

    # An option that a worker cannot pass on gives the call a worker to itself.
    equal "$(cgsched call --gpus 0 --input "$first" pool 'echo $PPID >&3')" "$worker"
    fresh=$(cgsched call --async --linger 1s --input "$first" pool 'echo hi; echo $CGSCHED_PROTOCOL $(cat "$1") >&3')
    equal "$(cgsched fetch "$fresh") $(cgsched logs "$fresh")" "once $worker hi"

    cgsched actor stop pool
    is_gone "$worker"
    equal "$(cgsched list --all --json | jq -c 'map(.state) | unique')" '["done"]'
    run -2 cgsched call pool =late
    contains "$output" "no actor named 'pool'"
}

@test "a call that is cancelled, passes a limit or crashes ends alone, with its whole tree" {
    start_pool --idle 1h
    other=$(cgsched call --async pool 'until [ -e go ]; do sleep 0.02; done; echo unharmed >&3')
    victim=$(cgsched call --async pool 'echo before; setsid sleep 100 & echo $! >pid.new; mv pid.new pid; wait')
    wait_for_file pid
    wait_until has_printed "$victim" before
    cgsched cancel "$victim"
    is_gone "$(<pid)"
    state_is "$victim" cancelled

    run -1 cgsched call --mem 20M pool 'x=$(head -c 60000000 /dev/zero | tr "\0" x); sleep 100'
    contains "$output" "memory limit of 20M"
    run -1 cgsched call --time 50ms pool 'sleep 100'
    contains "$output" "time limit"
    run -1 cgsched call pool 'echo last words; kill -9 $PPID'
    has_printed last "last words"
    contains "$output" "ended before it answered"
    equal "$(cgsched call --retries 1 --retry-delay 0 pool '[ -e once ] || { touch once; kill -9 $PPID; }; echo again >&3')" again
    touch go
    equal "$(cgsched fetch "$other")" unharmed
}

@test "recursion finishes on one CPU, and idle workers go away" {
    settings "cpus = 1"
    cat >depth <<'END'
[ "$1" = 0 ] && echo 0 || echo $(($(cgsched call pool "sh depth $(($1 - 1)) >&3") + 1))
END
    start_pool --idle 100ms
    top=$(cgsched call --async pool 'sh depth 4 >&3')
    equal "$(cgsched fetch "$top")" 4
    equal "$(cgsched list --json | jq "[.[] | select(.parent == $top and .kind == \"call\")] | length")" 1
    wait_until n_workers_is 0
    equal "$(cgsched list --all --json | jq -c 'map(select(.kind == "worker") | .state) | unique')" '["done"]'

    pure=$(cgsched call --async --pure pool 'echo ran >>runs; echo value >&3')
    cgsched wait "$pure"
    cgsched evict "$pure"
    equal "$(cgsched fetch "$pure") $(wc -l <runs)" "value 2"
}

@test "a pool's --max-running bounds its calls, but not those that wait for others" {
    start_pool --max-running 1
    first=$(cgsched call --async pool 'echo >busy; until [ -e go ]; do sleep 0.02; done; cgsched call pool =inner >&3')
    second=$(cgsched call --async --linger 1s pool =fresh)
    wait_for_file busy
    contains "$(field "$second" message)" "as many calls as its --max-running allows"
    touch go
    equal "$(cgsched fetch "$first") $(cgsched fetch "$second")" "inner fresh"
}

@test "a stream gives each call's end once, whatever becomes of the others" {
    start_pool
    run -0 stream <<'END'
=a
=b
<1:<2:<1:cat "$@" >&3
cpus=99:=never
<4:=orphan
echo why >&3; false
<6:=dependent
head -c 5000 /dev/zero >&3
linger=1s:echo fresh >&3; false
END
    equal "$(printf "%s\n" "$output" | sed "s/ $//")" "done - 1 a
done - 1 b
done - 3 aba
NeverFits - 0
TaskFailed - 0
TaskFailed exit 4 why
TaskFailed dependency 0
done - 5000
TaskFailed exit 6"
}

@test "a stream and its calls ride through a crash of the daemon, and end with their driver" {
    start_pool
    { echo 'echo ran >>runs; until [ -e go ]; do sleep 0.02; done; echo held >&3'; seq -f '=%g' 300; } >calls
    stream <calls >ends &
    client=$!
    wait_for_file runs
    cgsched stop
    cgsched start
    touch go
    wait "$client"
    cut -d' ' -f4 ends | cmp - <(echo held; seq 300)
    equal "$(wc -l <runs)" 1

    "$BUILD_DIR/tests/programs/stream-calls" pool <<<'echo $$ >pid.new; mv pid.new pid; sleep 100' &
    client=$!
    wait_for_file pid
    kill -9 "$client"
    wait_until is_gone "$(<pid)"
}

@test "an actor of the protocol task has logs and inputs for each call, and can refuse to lose its state" {
    start_counter
    first=$(cgsched call --async pool 'echo said; echo $PPID >&3')
    equal "$(cgsched call --input "$first" pool 'echo $(($PPID - $(cat "$1"))) >&3')" 0
    equal "$(cgsched logs "$first")" said
    run -1 cgsched call --time 50ms pool 'sleep 100'
    run -2 cgsched call pool =lost
}

@test "an actor's brief calls go ahead to it, but those behind a slow one can still be cancelled" {
    start_counter
    { yes + | head -n 400; echo 'name=slow:echo >busy; until [ -e go ]; do sleep 0.02; done'; echo name=behind:+; yes + | head -n 99; } >calls
    stream <calls >ends &
    client=$!
    wait_for_file busy
    wait_until cgsched cancel --name behind
    touch go
    wait "$client"
    sed 401,402d ends | cut -d' ' -f4 | cmp - <(seq 499)
    contains "$(sed -n 402p ends)" Cancelled
}

@test "each of those calls runs once and in order, wherever the daemon dies" {
    for point in runner-after-answer:300 runner-before-send:25 runner-after-send:25 store-after-write:60; do
        start_counter
        cgsched stop
        CGSCHED_CRASH=$point cgsched start
        daemon=$(daemon_pid)
        yes + | head -n 3000 | stream | cut -d' ' -f4 | cmp - <(seq 3000)
        is_gone "$daemon"
        cgsched actor stop pool
    done
}

@test "what a worker pool cannot take is refused" {
    run -2 start_pool --mem 1G
    contains "$output" "each call has its own limits"
    run -2 start_pool --protocol lines
    contains "$output" "can only be 'task'"
    start_pool
    run -2 cgsched call --worker 0 pool =x
    held=$(cgsched call --async --hold pool =x)
    run -2 cgsched set --pin "$held"
    contains "$output" "a worker of its own"
}

@test "an idle worker that has to be killed is cancelled, not done" {
    cgsched actor start slow --protocol task --grace 10ms -- \
        sh -c 'trap "" TERM; exec "$0"' "$BUILD_DIR/tests/programs/call-worker"
    equal "$(cgsched call slow =ready)" ready
    cgsched actor stop slow
    equal "$(field 1 state) $(field 1 signal)" "cancelled 9"
}

# share_pool SETTING...: a shared scheduler, on which Ann has a pool.
share_pool() {
    share "$@"
    cp "$BUILD_DIR/tests/programs/call-worker" "$BUILD_DIR"/libcgsched.so.1 .
    LD_LIBRARY_PATH=$PWD as "$ANN" actor start pool --pool --idle 1h -- ./call-worker
}

@test "a pool's calls are held to their own queue's rules, and not to those of the default one" {
    share_pool 'default-mem = 200M' '[queue.default]' "users = $BOB" 'mem = 100M' '[queue.lab]'
    equal "$(as "$ANN" call --queue lab pool 'id -u >&3')" "$ANN"
    run ! as "$ANN" call --mem 50M pool '=no'
    contains "$output" "only for certain users"
}

@test "other users are not shown a call's error" {
    share_pool
    run -1 as "$ANN" call pool false
    contains "$(as "$ANN" show 2)" "the line failed"
    contains "$(cgsched show 2)" "the line failed"
    contains "$(as "$BOB" show 2)" "only its owner can see the error"
    lacks "$(as "$BOB" list --all-users --all && as "$BOB" list --all-users --all --json)" "the line failed"
    run -1 as "$BOB" fetch "$(as "$BOB" submit --after 2 true)"
    lacks "$output" "the line failed"
}

@test "a call and its worker are paused together, and an administrator's pause locks both" {
    share_pool
    as "$ANN" call --async pool 'sleep 999'
    wait_for_state 2 running
    wait_for_state 3 running
    for paused in 2 3; do
        cgsched pause --all-users "$paused"
        run -2 as "$ANN" resume 2
        run -2 as "$ANN" resume 3
        equal "$(field 2 state) $(field 3 state)" "paused paused"
        cgsched resume --all-users "$((5 - paused))"
        as "$ANN" pause "$paused"
        as "$ANN" resume "$((5 - paused))"
        equal "$(field 2 state) $(field 3 state)" "running running"
    done
}
