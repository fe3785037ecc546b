#!/usr/bin/env bats
# Reading the queue, and steering it from the command line.
# shellcheck disable=SC2016,SC2154

load helpers

@test "a bare cgsched folds a sweep, and shows failures and why tasks wait" {
    cgsched start --cpus 1
    cgsched submit -a 1-6 -- test '{}' != 4
    run -1 cgsched wait last
    cgsched submit sleep 999
    cgsched submit -a 1-5000 -n big -- true
    wait_for_state 7 running
    run -0 cgsched
    equal "${#lines[@]}" 6
    [[ ${lines[1]} =~ 1-6\ +failed.*5\ done,\ 1\ failed ]]
    [[ ${lines[2]} =~ 4\ +failed.*test\ 4 ]]
    [[ ${lines[3]} =~ 7\ +running.*sleep\ 999 ]]
    [[ ${lines[4]} =~ 8-5007\ +ready\ +big.*5000\ ready.*CPU ]]
    equal "${lines[5]}" "1 running, 5000 ready, 5 done, 1 failed"
    lacks "$output" $'\e'
}

@test "a selection lists every task, past the size of a page" {
    cgsched submit --hold -a 1-4500 -g many true
    cgsched submit --hold -n other true
    equal "$(cgsched list --group many | wc -l)" 4501
    equal "$(cgsched list --json | jq 'map(.id) == [range(1; 4502)]')" true
    equal "$(cgsched list --json --name 'oth*' --state paused 4000-4501 | jq -c 'map(.id)')" "[4501]"
    equal "$(cgsched cancel 2-4,9 | wc -l)" 5
}

@test "show ends a failed task with its stderr and the next step" {
    cgsched submit -t 1h -- sh -c 'seq 30 >&2; printf "\033[2Jlast" >&2; echo >printed; exec sleep 999'
    wait_for_file printed
    cgsched set --time 1s 1
    run -1 cgsched wait 1
    run -0 cgsched show 1
    contains "$output" $'stderr:\n  22\n'
    contains "$output" '  \x1b[2Jlast'
    equal "${lines[-1]}" "to run it again for longer: cgsched retry --time 2s 1"
}

@test "retry takes changed limits, and each attempt keeps its log" {
    cgsched submit -t 1h --shell 'echo try $CGSCHED_ATTEMPT; test $CGSCHED_ATTEMPT = 2'
    cgsched submit true
    run -1 cgsched wait --all
    equal "$(cgsched retry --state failed --time 2h --mem 128M)" 1
    cgsched wait --all
    equal "$(field 1 limits.time) $(field 1 limits.memory)" "7200 134217728"
    equal "$(cgsched logs --attempt 1 1), $(cgsched logs 1)" "try 1, try 2"
}

@test "set takes --group as a filter or as a label" {
    cgsched submit --hold -a 1-2 -g old true
    equal "$(cgsched set --group new 2)" 2
    equal "$(cgsched set --json --group old --priority -3)" "[1]"
    equal "$(cgsched list --json | jq -c 'map([.group, .priority])')" '[["old",-3],["new",0]]'
}

@test "logs gives bytes back exactly, and tails them" {
    { seq 40000; printf '\xff\0no newline'; } >bytes
    cgsched submit -a 1-2 cat bytes
    cgsched wait last
    cgsched logs 1 | cmp - bytes
    for n in 0 1 3 30000 99999; do
        cgsched logs --tail "$n" 1 | cmp - <(tail -n "$n" bytes)
    done
    equal "$(cgsched logs --tail 2 last | tr -d '\377\0')" $'1: 40000\n1: no newline\n2: 40000\n2: no newline'
}

@test "the tail of a log past 2 GiB is found without reading it" {
    cgsched submit -- sh -c 'truncate -s 3G /dev/stdout && printf "\nthe end\n" >>/dev/stdout'
    cgsched wait 1
    equal "$(cgsched logs --tail 1 1)" "the end"
}

@test "logs -f follows queued tasks through every attempt, however short" {
    cgsched submit echo following
    cgsched submit --hold -a 1-2 --retries 2 --retry-delay 1ms \
        --shell 'echo try $CGSCHED_ATTEMPT; test $CGSCHED_ATTEMPT = 3'
    background sh -c 'exec cgsched logs -f 1-3 >followed'
    wait_for_file followed
    cgsched resume 2-3
    exit_code_is "$!" 0
    equal "$(sort -s -k1,1 followed | tr '\n' ,)" \
        "1: following,2: try 1,2: try 2,2: try 3,3: try 1,3: try 2,3: try 3,"

    cgsched retry --begin 200ms 2 --retries 0
    equal "$(cgsched logs -f 2)" "try 4"
}

@test "pause, signal and clean say what they changed" {
    cgsched submit -- sh -c "trap 'exit 0' USR1; $(await_trap started)"
    wait_for_file started
    wait_for_state 1 running
    equal "$(cgsched pause 1) $(field 1 state)" "1 paused"
    equal "$(cgsched resume --all)" 1
    run -0 cgsched resume 1
    contains "$output" "none of them is paused"
    equal "$(cgsched signal -s usr1 1)" 1
    cgsched wait 1
    equal "$(cgsched clean)" 1
    run -2 cgsched show 1
}

@test "put takes a file or a pipe, and fetch gives it back" {
    head -c 300000 /dev/urandom >data
    equal "$(cgsched put data)" 1
    equal "$(echo piped | cgsched put -)" 2
    cgsched fetch 1-2 | cmp - <(cat data; echo piped)
    equal "$(cgsched fetch --json 2 | jq -c 'map([.id, .size, .data])')" '[[2,6,"piped\n"]]'
    run -2 cgsched put .
}

@test "an actor answers calls from words, stdin and files" {
    cgsched actor start echo -c 0 -- cat
    equal "$(cgsched call echo 'a b')" "a b"
    equal "$(cgsched call echo <<<piped)" piped
    equal "$(seq 50 | cgsched call --each - echo)" "$(seq 50)"
    equal "$(cgsched fetch "$(cgsched call --async echo later)")" later
    equal "$(cgsched actor list --json | jq -r '.[0].name')" echo
    contains "$(cgsched actor list)" "$(field 1 pid)"
    cgsched actor stop echo
    run -2 cgsched call echo again
}

@test "slurm = no refuses a task for Slurm, and fails one that was queued before" {
    cgsched submit --hold --on slurm -- true
    cgsched stop
    settings 'slurm = no'
    run -2 cgsched submit --on slurm -- true
    contains "$output" "its settings say 'slurm = no'"
    cgsched resume 1
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed start"
    contains "$(field 1 message)" "slurm = no"
}
