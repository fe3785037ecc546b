#!/usr/bin/env bats
# What `logs`, `show` and `report` make of tasks' output. queue.bats has the plain cases.
# shellcheck disable=SC2016,SC2154

load helpers

# A line for a task's script, which waits until the test makes the file.
gate() {
    echo "until [ -e $1 ]; do sleep 0.02; done"
}

# follow ARGUMENT...: runs `logs -f` with its output in "followed" and "said", and its pid in $!.
follow() {
    background cgsched logs -f "$@" >followed 2>said
}

has_history() {
    cgsched show --json "$1" | jq -e '.history | length > 0' >/dev/null
}

has_lines() {
    (($(wc -l <"$1") >= $2))
}

@test "logs -f of a task that fails on stderr says where to look" {
    cgsched submit --shell 'echo fine; echo broken >&2; exit 3'
    run -0 --separate-stderr cgsched logs -f 1
    equal "$output" fine
    contains "$stderr" "task 1 failed"
    contains "$stderr" "cgsched logs --stderr 1"

    cgsched submit --shell 'echo broken >&2; exit 3'
    cgsched submit --shell 'echo chatter >&2'
    run -1 cgsched wait 2-3
    run -0 --separate-stderr cgsched logs 2
    contains "$stderr" "cgsched logs --stderr 2"
    run -0 cgsched logs -f 3
    equal "$output" ""
}

@test "logs -f of a sweep explains a few failures, and counts the rest" {
    cgsched submit -a 1-10 --shell 'echo broken >&2; exit 1'
    run -0 --separate-stderr cgsched logs -f last
    equal "$(grep -c 'it wrote to stderr' <<<"$stderr")" 3
    contains "$stderr" "7 more tasks failed"
}

@test "--both prints both streams, and a file that has both only once" {
    cgsched submit --shell 'printf out; echo err >&2; exit 1'
    cgsched submit -o joint --shell 'echo out; echo err >&2'
    cgsched submit -o one --error two --shell 'echo out; echo err >&2'
    run -1 cgsched wait 1-3
    for id in 1 2 3; do
        equal "$(cgsched logs --both "$id")" $'out\nerr'
        equal "$(cgsched logs --both -f "$id")" $'out\nerr'
    done
    equal "$(cgsched logs --both 1-2)" $'1: out\n1: err\n2: out\n2: err'
    equal "$(cgsched logs --both --json 1 | jq -c '.[0]')" \
        '{"id":1,"attempt":1,"stdout":"out","stderr":"err\n"}'
    run -2 cgsched logs --both --stderr 1
}

@test "a progress bar shows its latest state, except in one task's plain logs" {
    { echo first && seq -f $'\rstep %g' 80000 | tr -d '\n' && printf '\nlast\r\n'; } >bar
    cgsched submit -a 1-2 --shell 'cat bar; cat bar >&2; exit 1'
    run -1 cgsched wait last

    cgsched logs 1 | cmp - bar
    cgsched logs -f 1 | cmp - bar
    cgsched logs --no-prefix last | cmp - <(cat bar bar)
    equal "$(cgsched logs --tail 2 1)" $'step 80000\nlast\r'
    equal "$(cgsched logs --tail 2 --json 1 | jq '.[0].stdout')" '"step 80000\nlast\r\n"'
    equal "$(cgsched logs last | head -3)" $'1: first\n1: step 80000\n1: last\r'
    contains "$(cgsched show 1)" $'\n  first\n  step 80000\n  last\n'
    equal "$(cgsched report --json | jq -c '.failures.rows[0].stderr')" \
        '["first","step 80000","last"]'
}

@test "a sweep's logs -f shows a bar while it moves, and each state once" {
    cgsched submit -a 1-2 --cpus 0 --shell "printf '\r10%%'; $(gate half)
        printf '\r20%%\r50%%\r'; $(gate end); printf '\ndone'"
    follow last
    wait_until has_lines followed 2
    touch half
    wait_until has_lines followed 4
    touch end
    exit_code_is "$!" 0
    equal "$(grep ^1 followed)" $'1: 10%\n1: 50%\n1: done'
    equal "$(grep ^2 followed)" $'2: 10%\n2: 50%\n2: done'
}

@test "a line that is longer than what is read at once comes whole" {
    head -c 200000 /dev/zero | tr '\0' x >long
    cgsched submit -a 1-2 --shell 'cat long; echo; cat long'
    cgsched wait last
    cgsched logs last | cmp - <(for id in 1 1 2 2; do echo "$id: $(cat long)"; done)
}

@test "the output of an earlier attempt in a named file is said to be replaced" {
    cgsched submit --retries 1 --retry-delay 0 -o f --shell 'echo "try $CGSCHED_ATTEMPT"; exit 1'
    run -1 cgsched wait 1
    run -1 --separate-stderr cgsched logs --attempt 1 1
    equal "$output" ""
    contains "$stderr" "the output of attempt 1 of task 1 was replaced"
    run -1 --separate-stderr cgsched logs --json --attempt 1 1
    equal "$(jq '.[0].stdout' <<<"$output")" null
    equal "$(cgsched logs --attempt 2 1)" "try 2"

    cgsched submit --hold --retries 1 --retry-delay 0 -o g --shell \
        "echo \"try \$CGSCHED_ATTEMPT\"; $(gate go); [ \$CGSCHED_ATTEMPT = 2 ]"
    follow 2
    cgsched resume 2
    wait_for_file followed
    touch go
    exit_code_is "$!" 0
    equal "$(cat followed)" $'try 1\ntry 2'
}

@test "what a retry writes over a named file is never printed as the earlier attempt's" {
    cgsched submit --retries 1 --retry-delay 0 -o f --shell \
        "[ \$CGSCHED_ATTEMPT = 1 ] || exec echo second; seq 200000; echo >written; $(gate go); false"
    wait_for_file written
    # Each reader is held by a full pipe, in the middle of the file, until the retry has ended.
    local flags readers=()
    for flags in --follow '--follow --attempt=1' --attempt=1 --no-prefix; do
        background bash -c 'set -o pipefail; cgsched logs $1 1 2>"said$2" |
            { read -r line; echo "$line" >"read$2"; cgsched wait 1; cat >>"read$2"; }' - "$flags" "${#readers[@]}"
        wait_for_file "read${#readers[@]}"
        readers+=("$!")
    done
    touch go

    exit_code_is "${readers[0]}" 0
    equal "$(grep -c second read0)" 1
    for n in 1 2 3; do
        exit_code_is "${readers[n]}" 1
        lacks "$(tail -n 2 "read$n")" second
    done
    for n in 0 1 2 3; do
        contains "$(<"said$n")" 'the output of attempt 1 of task 1 was replaced'
        lacks "$(<"said$n")" truncated
    done
}

@test "an earlier attempt's file is read if %r keeps it, and an appended one is followed once" {
    local try='echo "try $CGSCHED_ATTEMPT"; [ $CGSCHED_ATTEMPT = 2 ]'
    cgsched submit --retries 1 --retry-delay 0 -o 'f%r' --shell "$try"
    cgsched submit --retries 1 --retry-delay 0 -o g --append --shell "$try"
    cgsched wait 1-2
    equal "$(cgsched logs --attempt 1 1 2>&1), $(cgsched logs 1 2>&1)" "try 1, try 2"
    run -0 --separate-stderr cgsched logs --attempt 1 2
    equal "$output" $'try 1\ntry 2'
    contains "$stderr" "every attempt of task 2 appends"

    cgsched submit --retries 1 --retry-delay 0 -o h --append --shell \
        "echo \"try \$CGSCHED_ATTEMPT\"; $(gate go); [ \$CGSCHED_ATTEMPT = 2 ]"
    follow --both 3
    wait_for_file followed
    touch go
    exit_code_is "$!" 0
    equal "$(cat followed said)" $'try 1\ntry 2'

    cgsched submit --retries 1 --retry-delay 1h -o 'i%r' --shell "$try"
    wait_until has_history 4
    equal "$(cgsched logs 4)" "try 1"
}

@test "logs and show suggest --unbuffered for a task that runs or was killed with no output" {
    cgsched submit --cpus 0 --time 200ms -- env -u PYTHONUNBUFFERED python3 -c \
        'import time; print("lost"); time.sleep(1000)'
    cgsched submit --cpus 0 -- sleep 1000
    cgsched submit --cpus 0 --shell 'echo seen; kill $$'
    cgsched submit --cpus 0 -- false
    cgsched submit --hold -- true
    cgsched cancel 5
    cgsched submit --cpus 0 --unbuffered --time 100ms -- sleep 1000
    run -1 cgsched wait 1,3,4,6
    wait_for_state 2 running
    for command in logs show; do
        for id in 1 2; do
            contains "$(cgsched "$command" "$id" 2>&1)" --unbuffered
        done
        for id in 3 4 5 6; do
            lacks "$(cgsched "$command" "$id" 2>&1)" --unbuffered
        done
    done
}

@test "logs of a task that ran in the foreground says why there are none" {
    run -124 cgsched run --time 100ms -- sleep 1000
    run -0 cgsched logs 1
    equal "$output" "cgsched: task 1 has no log: its output went to 'cgsched run'"
}

@test "logs -f starts over when its log is truncated, even if it has grown past its old size" {
    cgsched submit --shell "echo first >&2; $(gate one)
        echo 'a much longer second' >/dev/stderr; $(gate two); echo 3 >/dev/stderr"
    follow --stderr 1
    local follower=$!
    wait_for_file followed
    kill -STOP "$follower"
    touch one
    has_second() { [[ $(cgsched logs --stderr 1) == *second ]]; }
    wait_until has_second
    kill -CONT "$follower"
    wait_until has_lines followed 2
    touch two
    exit_code_is "$follower" 0
    equal "$(cat followed)" $'first\na much longer second\n3'
    contains "$(cat said)" "was truncated"
}

@test "logs -f follows more running tasks than it may have descriptors" {
    exec {held}>lock
    flock "$held"
    cgsched submit -a 1-1100 --cpus 0 --shell 'echo begun; exec flock -s lock echo ended' {held}>&-
    background bash -c 'ulimit -n 1024; exec cgsched logs -f last' >followed {held}>&-
    wait_until has_lines followed 1100
    flock -u "$held"
    exit_code_is "$!" 0
    equal "$(sort -u followed | grep -c begun) $(sort -u followed | grep -c ended)" "1100 1100"
    equal "$(wc -l <followed)" 2200
}
