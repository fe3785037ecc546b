#!/usr/bin/env bats
# The command line itself: help, mistakes, and other tools' spellings.
# shellcheck disable=SC2016,SC2154

load helpers

# refused PART ARG...: exit 2 with one line that holds PART, and no daemon started.
refused() {
    local part=$1
    shift
    run -2 --separate-stderr cgsched "$@"
    equal "$output" ""
    equal "${#stderr_lines[@]}" 1
    contains "$stderr" "$part"
    test ! -e "$CGSCHED_DIR"
}

@test "every command has help with an example" {
    mapfile -t commands < <(cgsched --help | sed -n '/^Examples/q; s/^  \([a-z]\+\( [a-z]\+\)\?\)  .*/\1/p')
    ((${#commands[@]} > 30))
    for command in "${commands[@]}"; do
        # shellcheck disable=SC2086
        help=$(cgsched $command --help)
        contains "$help" "Usage: cgsched $command"
        contains "$help" "Examples:"
    done
    test ! -e "$CGSCHED_DIR"
}

@test "a mistyped command, flag or state gets a suggestion" {
    refused "did you mean 'submit'" sumbit true
    refused "did you mean 'list'" qstat
    refused "start, stop" actor
    refused "did you mean --retries" submit --retires 3 true
    refused "did you mean --name" submit -name x true
    refused "did you mean 'failed'" list --state done,fialed
    refused "'-Z'" list -Z
}

@test "a bad value is named, with the spellings that work" {
    refused "4000M" submit --mem 4000 true
    refused "90s" submit -t 90 true
    refused "'lots'" submit --cpus lots true
    refused "'seven' is not a task id" cancel seven
    refused "5-9" wait 9-5
    refused "needs a value" submit --name
    refused "takes no value" submit --hold=1 true
    refused "NAME=VALUE" submit -e HOME true
    refused "too many" submit --array 1-99999999999 true
    refused "'SIGNOPE'" signal -s SIGNOPE 1
    refused "'2031-02-30'" submit --begin 2031-02-30 true
    refused 'x\x1b[2J' cancel $'x\e[2J'
}

@test "what is missing or contradictory is refused" {
    refused "which tasks" cancel
    refused "which tasks" wait --timeout 1s
    refused "command is missing" submit -c 2 --
    refused "something is missing" show
    refused "'extra'" info extra
    refused "exclude each other" cancel --force --soft 1
    refused "is for Slurm" submit --on local --partition main true
    refused "set what" set 1
}

@test "an id that never existed is refused" {
    for command in show logs wait fetch pause; do
        run -2 cgsched "$command" 77
        contains "$output" 77
    done
    run -2 cgsched submit --after 77 true
    contains "$output" 77
}

@test "flags end at the program" {
    equal "$(cgsched run echo --json -n x -- y)" "--json -n x -- y"
}

@test "Slurm's spellings" {
    cgsched start --resource licence=2
    cgsched submit -a 1-3 --hold true
    cgsched submit --job-name=x --cpus-per-task 0.5 --gres licence:2 -t 01:30:00 \
        --dependency afterok:1:2,afterany:3 --wrap 'echo a | cat'
    equal "$(cgsched show --json 4 | jq -c '[.name, .limits.cpus, .limits.time, .after, .after_any, .argv[2]]')" \
        '["x",0.5,5400,"1-2","3","echo a | cat"]'
}

@test "--begin holds a task back until its time" {
    cgsched submit --begin 'tomorrow 08:00' true
    cgsched submit --begin 200ms true
    cgsched wait 2
    equal "$(cgsched show --json 2 | jq '.started_at - .submitted_at > 0')" true
    equal "$(field 1 started_at)" null
    cgsched set --begin now 1
    cgsched wait 1
}

@test "output that cannot be written is an error" {
    run -125 sh -c 'cgsched info >/dev/full'
    contains "$output" "No space left"
    for command in 'cgsched doctor' 'cgsched doctor --json' 'cgsched reload --check' 'cgschedd --help'; do
        run -1 sh -c "$command >/dev/full"
        contains "$output" "cannot write the output: No space left"
    done
}

@test "a task on Slurm starts no daemon on its node" {
    run -125 env CGSCHED_TASK_ID=7 SLURM_JOB_ID=12 cgsched list
    contains "$output" "runs on Slurm"
    test ! -e "$CGSCHED_DIR"
}

@test "a scheduler that cannot start is exit code 125" {
    touch file
    run -125 env "CGSCHED_DIR=$PWD/file/below" cgsched list
    contains "$output" "$PWD/file"
}

@test "a flag that a command always refuses is not offered, and is still refused with its reason" {
    offered() { cgsched "$@" --help | grep -oE '^  (-.,|   ) --[a-z-]+' | grep -oE -- '--[a-z-]+'; }
    completed() { cgsched completions --for -- "$@" -- | cut -f1; }
    for list in offered completed; do
        equal "$($list submit | grep -cxE -- '--(output|retries|stdin|key)')" 4
        equal "$($list actor start | grep -xE -- '--(output|retries|stdin|error)')" --error
        equal "$($list run | grep -xE -- '--(key|stdin)')" --stdin
    done
    run -2 cgsched actor start a -o out -- cat
    contains "$output" "an actor cannot have the option 'output'"
    run -2 cgsched actor start a --retries 1 -- cat
    contains "$output" "an actor cannot have the option 'retries'"
    run -2 cgsched actor start a --stdin /dev/null -- cat
    contains "$output" "drop --stdin"
    run -2 cgsched run --key k -- true
    contains "$output" "cannot be a sweep or have a key"
}
