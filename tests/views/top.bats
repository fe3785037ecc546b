#!/usr/bin/env bats
# shellcheck disable=SC2016

load helpers

# open_top COLUMNS LINES [ARG...]: the screen says "exit CODE" once it has ended.
open_top() {
    open_terminal "$1" "$2" sh -c 'cgsched top -d 100ms "$@"; echo "exit $?"; exec cat' - "${@:3}"
}

filter() {
    type_text "/$1"
    press Enter
}

@test "it shows the pool, use against limits and the log, and q gives the terminal back" {
    cgsched start --cpus 2 --mem 4G
    cgsched submit -n burner -c 1 --mem 1G -t 1h -- python3 -c \
        'held = b"x" * (40 << 20); print("10%\r\033[32m99%\033[0m\tok", flush=True); sum(iter(int, 1))'
    cgsched submit -n big -c 2 -- true
    open_top 110 24
    see '^CPU +█.* used, 1 of 2 reserved'
    see '^Memory .*░.* [4-9][0-9.]+M used, 1G of 4G reserved'
    local io='([0-9.]+[BKMG]? +)*' # shown if Python was not yet in the page cache
    see "1 +running +(0\.0[1-9]|0\.[1-9].|1\...)/1 +[4-9][0-9.]+M/1G +${io}[0-9]+s/1h +burner"
    see '2 +ready .*big +needs 2 CPUs'
    see '^99% +ok$'
    press q
    see '^exit 0'
    hides burner
    state_is 1 running
}

@test "it shows a task's I/O" {
    [[ $(stat -f -c %T .) != tmpfs ]] || skip "the temporary folder is not on a disk"
    cgsched submit -n writer --shell 'while sleep 0.1; do head -c 1M /dev/zero >file; sync file; done'
    open_top 120 24
    see 'MEMORY +(READ/S +)?WRITE/S'
    see '1 +running .* [0-9.]+[KM] +[0-9]+s +writer'
}

@test "keys pause, resume, cancel and retry the task under the cursor, and no other" {
    cgsched start --cpus 2
    cgsched submit -n one -- sleep 999
    cgsched submit -n two -- sleep 999
    open_top 80 24
    see '2 running'
    press Down p
    see '2 +paused'
    press p
    see '2 +running'
    press c
    see 'Cancel task 2 \(two\)\? y/n'
    press n
    wait_until hides 'y/n'
    state_is 2 running
    press c y
    see '2 +cancelled'
    press r
    see '2 +running'
    equal "$(field 1 attempt) $(field 1 state) $(field 2 attempt)" '1 running 2'
}

@test "an answer goes to the task that was asked about, although the rows have moved" {
    cgsched start --cpus 2
    cgsched submit -a 1-2 -- sleep 999
    open_top 80 24
    see '2 running'
    press K
    see 'Kill task 1 '
    cgsched cancel 1
    cgsched clean 1
    see '1 running'
    press y
    see 'cleaned'
    state_is 2 running
}

@test "filters pick by time and by queue, among archived tasks too" {
    settings 'history-cache = 0'
    cgsched run -n early -- true
    cgsched run -n later -- true
    cgsched submit --hold -n latest -- true
    between=@$(field 2 started_at)
    only_one_in_memory() { [[ $(cgsched info --json | jq .submits_in_memory) == 1 ]]; }
    wait_until only_one_in_memory
    open_top 100 24 "since=$between"
    see '2 +done.*later'
    see '3 +paused.*latest'
    hides early
    filter "until=$between"
    see '1 +done.*early'
    hides late
    filter "since=$between until=1h"
    see 'later than'
    filter since=soon
    see "'soon' is not"
    filter queue=other
    wait_until hides 'early|late'
    filter 'queue=default since=1h'
    see early
    see latest
}

@test "filters pick by state, group, name, ids and text, and a bad one is explained" {
    run -1 cgsched run -n broken -- sh -c 'exit 1'
    cgsched submit --hold -g nightly -n backup -- true
    cgsched submit --hold -a 1-9 -n 'part-{}' -- echo needle
    open_top 100 24 failed
    see '1 +failed'
    hides backup
    filter group=nightly
    see backup
    hides broken
    filter 'name=*-7'
    see '9 +paused.*part-7'
    hides part-6
    filter NEEDLE
    see '3-11 +paused'
    hides backup
    filter 500
    see 'there is no task 500'
    press Escape
    see backup
    press '?'
    see 'kill at once'
}

@test "a failure shows its stderr, and text cannot steer the terminal" {
    cgsched submit -n $'\e]2;taken\a\xff名前' -- sh -c 'echo plain; printf "\033]2;taken\007 oops\n" >&2; exit 3'
    open_top 100 24
    see '1 +failed .*\\x1b\]2;taken\\x07[^ ]+名前'
    see '^\\x1b\]2;taken\\x07 oops'
    lacks "$(terminal display-message -p '#{pane_title}')" taken
    press e
    see '^plain'
    press l
    wait_until hides '^plain'
}

@test "a million queued tasks are one row, which Enter opens and c cancels" {
    cgsched start --cpus 1
    cgsched submit -a 1-1000000 -n 'n{}' -- sleep 999
    cgsched submit -n behind -- true
    open_top 100 24
    see '1-1000000 +running .*n\{\} +1 running, 999999 ready'
    see '1000001 +ready .*behind'
    press Down Enter
    see '^ *5 +ready .*n5'
    press End
    see '201 of 201\+'
    press Escape
    see behind
    press Down c
    see 'Cancel the whole sweep 1-1000000'
    press y
    see '1 done +1000000 cancelled'
}

@test "each GPU has a bar, and a task names its card" {
    settings 'discover-gpus = no' '[gpu.a]' 'devices = /dev/full' '[gpu.b]' 'devices = /dev/random'
    cgsched submit -c 0 --gpus 0.5 -n half -- sleep 999
    open_top 100 24
    see '^GPU . +█+·+ 50% reserved'
    see '^GPU . +·+ 0% reserved'
    see '1 +running .*#[01] .*half'
    cgsched drain --gpu 1 --reason fan
    see '^GPU 1 .*reserved  drained  fan'
}

@test "it fits any size, and outlasts a stop without starting the daemon again" {
    cgsched submit -g group -n name --mem 64M -t 1h -- sleep 999
    open_top 100 24
    see 'GROUP .*TASK'
    for size in '1 1' '8 3' '300 80' '44 10'; do
        terminal resize-window -x "${size% *}" -y "${size#* }"
        see '.|^$'
    done
    see '^ *1 +running .*name'
    wait_until hides GROUP

    cgsched stop
    see 'Not up to date: the scheduler is not'
    cgsched submit --hold -n later -- true
    see later
}

@test "it ends when its terminal goes away, even if it ignores SIGHUP" {
    open_terminal 80 24 sh -c 'trap "" HUP; echo $$ >pid; exec cgsched top'
    see 'There are no tasks'
    terminal kill-server
    wait_until is_gone "$(<pid)"
}
