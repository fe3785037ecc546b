#!/usr/bin/env bats
# submit --wait and results, in a terminal.
# shellcheck disable=SC2016

load helpers

@test "the bar of submit --wait erases no output, and Ctrl-C leaves the tasks" {
    settings '[general]' 'cpus = 1'
    open_terminal 70 12 PS1='$ ' bash --norc
    type_text $'clear; cgsched submit --wait -a 1-4 --shell \'until [ -e go{} ]; do sleep 0.02; done; cat go{}\'\n'
    see ' 0/4, 1 running'
    echo first >next && mv next go1
    see ' 1/4, 1 running'
    printf 'half, ' >next && mv next go2
    see '^half,$'
    echo whole >next && mv next go3
    see ' 3/4, 1 running'
    press C-c
    see 'the tasks go on'
    equal "$(screen | head -n 2)" $'first\nhalf, whole'
    hides 3/4
    equal "$(field 4 state)" running
}

@test "on a narrow terminal, results rounds long numbers, cuts long text and drops no column" {
    cgsched submit --wait --grid "note=$(printf 'x%.0s' {1..90})" --shell \
        'echo {note} >/dev/null; echo "{\"tiny\": 1.23456789012e-09, \"count\": 12345678901234}" >$CGSCHED_RESULT'
    open_terminal 64 9 sh -c 'cgsched results 1; stty cols 30; cgsched results 1; exec sleep 999'
    wait_until eval '[[ $(screen | grep -c "1.23457e-09  12345678901234$") == 2 ]]'
    shows '^ 1  x{9,}…  done'
}
