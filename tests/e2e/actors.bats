# Actors, pools and calls.
# shellcheck disable=SC2016 # workers expand their own scripts

load helpers

setup() {
    scheduler_setup
    settings "cpus = 8"
}

# A worker that runs each line as a command. $n counts its calls.
EVAL='n=0; while read -r line; do n=$((n + 1)); eval "$line"; done'
# A call that says who took it, and is answered once the file `go` is there.
GATED='echo $$ >>busy; until [ -e go ]; do sleep 0.02; done; echo "$n"'

start_shell() {
    cgsched actor start shell "$@" --shell "$EVAL"
}

# workers FILTER: a jq filter's value for each worker.
workers() {
    cgsched actor list --json | jq -r ".[0].workers[] | $1" | xargs
}

running_are() {
    [[ $(workers 'select(.state == "running").worker') == "$1" ]]
}

has_lines() {
    [[ -e $1 && $(wc -l <"$1") == "$2" ]]
}

attempt_is() {
    [[ $(field "$1" attempt) == "$2" ]]
}

# fails_with MESSAGE CALL: the call fails, and a fresh worker takes the next.
fails_with() {
    run -1 cgsched call shell "$2"
    contains "$output" "$1"
    equal "$(cgsched call shell 'echo "$n"')" 1
}

@test "an actor is a task that holds its resources, keeps its state and takes calls in order" {
    start_shell --cpus 3
    yes 'echo "$n"' | head -n 300 | cgsched call --each - shell | cmp - <(seq 300)
    equal "$(cgsched call shell 'echo "$n $CGSCHED_ACTOR $CGSCHED_WORKER $CGSCHED_PROTOCOL"')" "301 shell 0 lines"
    equal "$(cgsched resources --json | jq .cpus.used)" 3
    equal "$(cgsched call shell 'echo $$; echo note >&2')" "$(workers .pid)"
    ! has_cgroups || grep -qx "$(workers .pid)" "$(field 1 cgroup)/cgroup.procs"
    equal "$(cgsched logs --stderr 1)" note
}

@test "a call is a task: it can be waited for, fetched, ordered and used as an input" {
    start_shell
    cgsched submit --hold true
    local small large
    small=$(cgsched call --async --after 2 shell 'echo small')
    large=$(cgsched call --async shell 'printf "%099999d\n" 0')
    cgsched wait "$large"
    state_is "$small" waiting
    cgsched submit --input "$small,$large" --shell \
        '{ cat "$CGSCHED_INPUT_0"; wc -c <"$CGSCHED_INPUT_1"; } >"$CGSCHED_RESULT"'
    cgsched resume 2
    equal "$(cgsched fetch 5 | xargs)" "small 100000"
    crash_daemon
    equal "$(cgsched fetch "$small") $(cgsched fetch "$large" | wc -c)" "small 100000"
}

@test "a call far larger than a pipe comes back whole, and so do odd bytes and an empty one" {
    cgsched actor start echo cat
    { head -c 3000000 /dev/urandom | tr -d '\n'; echo; } >line
    cgsched call echo <line >answer
    cmp answer line
    cgsched call echo '' | cmp - <(echo)
    run -2 cgsched call echo $'two\nlines'
    contains "$output" newline
    attempt_is 1 1
}

@test "a worker that does not read holds up nothing else" {
    cgsched actor start deaf sleep 999
    head -c 1000000 /dev/zero | cgsched call --async deaf
    wait_for_state 2 running
    cgsched run true
    cgsched cancel 2
    equal "$(outcome 2)" "cancelled cancel"
}

@test "a pool grows on demand, shares its queue, and shrinks when idle" {
    start_shell --replicas 3 --min-replicas 1 --idle 200ms
    cgsched call shell 'echo'
    running_are 0
    yes "$GATED" | head -n 7 | cgsched call --async --each - shell >ids
    wait_until has_lines busy 3
    equal "$(sort -n busy | xargs)" "$(workers .pid | xargs -n 1 | sort -n | xargs)"
    equal "$(cgsched actor list --json | jq '.[0].queued')" 4
    touch go
    cgsched wait "$(<ids)"
    one_runs() { [[ $(workers 'select(.state == "running").worker' | wc -w) == 1 ]]; }
    wait_until one_runs
    equal "$(sort -u busy | wc -l)" 3
}

@test "a pool that has gone down to no worker starts one for the next call" {
    start_shell --idle 50ms
    equal "$(cgsched call shell 'echo "$n"')" 1
    idle() { [[ $(cgsched resources --json | jq .cpus.used) == 0 ]]; }
    wait_until idle
    equal "$(cgsched call shell 'echo "$n"')" 1
}

@test "a pool's command is no sweep: its braces stay" {
    cgsched actor start braces --replicas 2 -- sed -u 's/.*/{}/'
    equal "$(cgsched call --worker 1 braces anything)" "{}"
}

@test "a call or a reset can be aimed at one worker" {
    start_shell --replicas 3
    for k in 2 0 2 0; do cgsched call --worker "$k" shell 'echo "$CGSCHED_WORKER:$n"'; done >answers
    equal "$(xargs <answers)" "2:1 0:1 2:2 0:2"
    cgsched actor reset --worker 2 shell
    equal "$(cgsched call --worker 2 shell 'echo "$n"') $(cgsched call --worker 0 shell 'echo "$n"')" "1 3"
    run -2 cgsched call --worker 3 shell echo
    contains "$output" "no worker 3"
}

@test "cancelling a running call replaces its worker, harms nothing else, and is announced" {
    background cgsched events --json >event-log
    start_shell --replicas 2
    subscribed() { cgsched call --worker 1 shell 'echo "$n"' >count && [[ -s event-log ]]; }
    wait_until subscribed
    local call queued
    call=$(cgsched call --async --worker 0 shell "trap 'echo >termed' TERM; $GATED")
    queued=$(cgsched call --async --worker 0 shell 'echo "$n"')
    wait_for_file busy

    cgsched cancel "$call"
    is_gone "$(<busy)"
    equal "$(outcome "$call")" "cancelled cancel"
    equal "$(cgsched fetch "$queued")" 1
    equal "$(cgsched call --worker 1 shell 'echo "$n"')" "$(($(<count) + 1))"
    announced() { [[ $(jq -r 'select(.event == "restart") | "\(.actor) \(.id)"' event-log) == "shell 1" ]]; }
    wait_until announced
}

@test "cancelling a queued call leaves the worker alone" {
    start_shell
    cgsched call --async shell "$GATED"
    cgsched call --async shell 'echo never'
    cgsched cancel 3
    touch go
    equal "$(cgsched fetch 2) $(cgsched call shell 'echo "$n"')" "1 2"
}

@test "a call that passes its time limit fails, and a reset fails the call in progress" {
    start_shell
    run -1 cgsched call --time 50ms shell 'sleep 999'
    equal "$(outcome 2)" "failed timeout"
    cgsched call --async shell "$GATED"
    cgsched call --async shell 'echo "$n"'
    wait_for_file busy
    cgsched actor reset shell
    equal "$(cgsched fetch 4) $(field 3 state)" "1 failed"
}

@test "a crash fails only the call in progress, or retries it" {
    start_shell
    printf '%s\n' 'echo a' 'exit 7' 'echo "$n"' | cgsched call --async --each - shell
    equal "$(cgsched fetch 2,4 | xargs)" "a 1"
    equal "$(outcome 3) $(field 3 exit_code)" "failed exit 7"
    equal "$(cgsched call --retries 1 --retry-delay 0 shell '[ "$n" = 1 ] || kill -KILL $$; echo again')" again
}

@test "a worker that exits after each answer loses no call" {
    cgsched actor start once --shell 'read -r n; printf "%0${n}d\n" 0'
    printf '%s\n' 1 99999 2 3 99999 4 | cgsched call --each - once >answers
    equal "$(awk '{ print length }' answers | xargs)" "1 99999 2 3 99999 4"
}

@test "--restarts bounds a crash loop, and the queued calls are told" {
    cgsched actor start broken --restarts 2 --shell 'read -r line; echo >>runs; exit 1'
    seq 5 | cgsched call --async --each - broken
    run -1 cgsched wait 1-6
    has_lines runs 3
    equal "$(outcome 1)" "failed exit"
    contains "$(field 6 message)" "no worker left"
    run -2 cgsched call broken again
    contains "$output" "no actor named"
}

@test "a worker whose program is missing says so" {
    cgsched actor start typo no-such-program
    run -1 cgsched wait 1
    contains "$output" no-such-program
}

@test "a call whose worker crashed says how to read that worker's last words" {
    start_shell
    run -1 cgsched call shell 'echo last words >&2; exit 3'
    hint=$(sed -n 's/^  to see what it printed: //p' <<<"$output")
    equal "$(cgsched call shell 'echo restarted')" restarted
    equal "$(eval "$hint")" 'last words'
    contains "$(cgsched show 2)" "$hint"
}

@test "too much output or half a line fails that call" {
    start_shell
    fails_with "more than one line for one call: 'a\\nb'" 'printf "a\nb\n"'
    fails_with "longer than 16M" 'cat /dev/zero'
    fails_with "ended before it answered" 'printf half; exit 0'
    fails_with "half a line, and then nothing" 'printf half'
}

@test "a line that comes before the call was read is not taken for its answer" {
    cgsched actor start chatty --restarts 0 --shell 'until [ -e go ]; do sleep 0.02; done; echo ready; sleep 999'
    cgsched call --async chatty question
    wait_for_state 2 running
    touch go
    run -1 cgsched fetch 2
    contains "$output" "before it had read the call"
}

@test "output while it is idle restarts a worker" {
    start_shell
    cgsched call shell '{ until [ -e go ]; do sleep 0.02; done; echo stray; } & echo'
    touch go
    wait_until attempt_is 1 2
    equal "$(cgsched call shell 'echo "$n"')" 1
}

@test "JSON answers are matched by id, and their output is kept as it was written" {
    # Each call is the answer, with ID for its id.
    cgsched actor start tagged --protocol json -- \
        jq --unbuffered -r '(.id | tostring) as $id | .input | sub("ID"; $id) | sub("\n"; " ")'
    equal "$(cgsched call tagged $'{"id":ID,\n"output":"é\\tb"}')" $'é\tb'
    local exact='{"x": [0.1, 123456789012345678901234567890], "id": "}"}'
    equal "$(cgsched call tagged " { \"output\" : $exact, \"error\": null, \"id\": ID } ")" "$exact"
    equal "$(cgsched call tagged '{"id":ID,"output":1.50}')" 1.50
    run -1 cgsched call tagged '{"id":ID,"error":"no such model"}'
    contains "$output" "no such model"
    run -2 cgsched call tagged $'\377'
    contains "$output" UTF-8
    attempt_is 1 1

    run -1 cgsched call tagged '{"id":1,"output":1}'
    contains "$output" "without this call's \"id\""
    run -1 cgsched call tagged '{"id":ID}'
    contains "$output" 'neither "output" nor "error"'
    run -1 cgsched call tagged '{"id":ID,"output":1} and more'
    contains "$output" "not a JSON object"
}

@test "the Python example loads once and answers many times" {
    printf '%s\n' scheduler kernel daemon >words
    cgsched actor start spell --protocol json -- python3 "$SOURCE_ROOT/examples/worker.py" words
    equal "$(printf '%s\n' shedular kernal | cgsched call --each - spell | xargs)" "scheduler kernel"
    run -1 cgsched call spell zzz
    contains "$output" "no word is near"
    equal "$(cgsched call spell demon) $(cgsched logs --stderr 1)" "daemon loaded 3 words"
    # The manual shows this very program.
    contains "$(<"$SOURCE_ROOT/docs/guides/actors.md")" "$(sed -n '/^import difflib/,$p' "$SOURCE_ROOT/examples/worker.py")"
}

@test "the C example serves binary calls" {
    cgsched actor start total --protocol binary -- "$BUILD_DIR/examples/actor"
    head -c 800000 /dev/zero >numbers
    printf '\n\0\0\0\0\0\0\0' >>numbers
    cgsched call --file numbers total | cmp - <(printf '\n\0\0\0\0\0\0\0')
    run -1 cgsched call total odd
    contains "$output" "not a multiple of 8"
    cgsched call --file numbers total | cmp - <(printf '\24\0\0\0\0\0\0\0')
    contains "$(cgsched logs --stderr 1)" "the total is now"

    cgsched actor start text --protocol binary yes
    run -1 cgsched call text hello
}

@test "an actor, its state and the call in progress outlive the daemon" {
    start_shell
    cgsched call shell echo
    crash_daemon
    cgsched call --async shell "$GATED"
    cgsched call --async shell 'echo "$n"'
    wait_for_file busy
    cgsched stop
    cgsched start
    cgsched stop
    touch go
    equal "$(cgsched fetch 3-4 | xargs) $(field 1 attempt)" "2 3 1"
    has_lines busy 1
}

@test "a crash between any two steps of a call neither loses it nor sends it twice" {
    start_shell
    local point count=0
    for point in before-send after-send after-answer; do
        cgsched stop
        CGSCHED_CRASH=runner-$point cgsched start
        local daemon
        daemon=$(daemon_pid)
        equal "$(cgsched call shell 'echo "$n"')" "$((++count))"
        is_gone "$daemon"
    done
}

@test "a crash inside a read loses that call alone" {
    CGSCHED_CRASH=runner-in-read cgsched start
    start_shell
    printf '%s\n' 'echo lost' 'echo "$n"' | cgsched call --async --each - shell
    equal "$(cgsched fetch 3) $(outcome 2)" "1 failed lost"
}

@test "an answer is taken even if its worker ended while the daemon was down" {
    start_shell
    cgsched call --async shell "$GATED; exit"
    wait_for_file busy
    cgsched stop
    touch go
    wait_until is_gone "$(<busy)"
    equal "$(cgsched fetch 2)" 1
}

@test "a worker whose pipes died with keeper and daemon is replaced" {
    start_shell
    cgsched call --async shell "$GATED"
    wait_for_file busy
    local keeper
    keeper=$(cgsched info --json | jq .keeper_pid)
    cgsched stop
    kill -KILL "$keeper"
    wait_until is_gone "$keeper"
    equal "$(cgsched call shell 'echo "$n"') $(outcome 2)" "1 failed lost"
    is_gone "$(<busy)"
}

@test "an actor ends with its driver, or when it is stopped, and its name is free again" {
    cgsched scope -- sh -c 'cgsched actor start echo cat && cgsched call echo hello'
    equal "$(outcome 1)" "cancelled cancel"

    cgsched actor start echo sleep 999
    run -2 cgsched actor start echo cat
    contains "$output" already
    seq 2 | cgsched call --async --each - echo
    cgsched actor stop echo
    equal "$(field 3 state) $(field 4 state) $(field 5 state)" "cancelled cancelled cancelled"
    equal "$(cgsched actor list --json)" "[]"
}
