#!/usr/bin/env bats
# The command line in a real terminal: tmux, with a shell in it.
# shellcheck disable=SC2016

load helpers

screen_do() {
    tmux -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null -u "$@" 3>&-
}

setup() {
    command -v tmux >/dev/null || skip "tmux is not installed"
    scheduler_setup
    cgsched start --cpus 1
    screen_do new-session -d -x 60 -y 20 env "PATH=$PATH" 'PS1=outer> ' LC_ALL=C.UTF-8 HISTFILE= bash --norc
    wait_until screen_has 'outer>'
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || screen_do capture-pane -p || true
    screen_do kill-server 2>/dev/null || true
    scheduler_teardown
}

type_line() {
    screen_do send-keys -l "$1"
    screen_do send-keys Enter
}

screen_has() {
    screen_do capture-pane -p | grep -Eq -- "$1"
}

# at_prompt NAME: that shell's prompt is the last text, so the shell has the terminal again.
at_prompt() {
    [[ $(screen_do capture-pane -p) == *"$1>" ]]
}

@test "the list fits the terminal, in colour unless NO_COLOR is set" {
    cgsched submit --hold -n 長い名前の仕事です -- echo "$(seq -s ' ' 100)"
    type_line 'cgsched; echo "end $?"'
    wait_until screen_has '^end 0'
    wait_until at_prompt outer
    equal "$(screen_do capture-pane -p | grep -c .)" "$(screen_do capture-pane -pJ | grep -c '[^ ]')"
    screen_has '1 +paused.*…'
    contains "$(screen_do capture-pane -pe)" $'\e[35m'

    type_line 'clear; NO_COLOR=1 cgsched; echo "again $?"'
    wait_until screen_has '^again 0'
    lacks "$(screen_do capture-pane -pe)" $'\e[35m'
}

@test "wait draws its progress, and Ctrl-C leaves the tasks" {
    cgsched submit --hold -a 1-4 -- test '{}' != 2
    type_line 'cgsched wait last'
    wait_until screen_has '░ 0/4'
    cgsched resume 1-3
    wait_until screen_has '█.* 3/4, 1 failed.* left'
    screen_do send-keys C-c
    wait_until screen_has 'the tasks go on'
    state_is 4 paused
}

@test "in run, Ctrl-Z pauses the task and Ctrl-C cancels it" {
    type_line 'cgsched run -- sh -c "test -t 0 && echo on a terminal | tr a-z A-Z; exec sleep 999"'
    wait_until screen_has 'ON A TERMINAL'
    screen_do send-keys C-z
    wait_until screen_has Stopped
    state_is 1 paused
    type_line fg
    wait_for_state 1 running
    screen_do send-keys C-c
    wait_for_state 1 cancelled
}

@test "a shell under run has job control, its keys and the terminal's size" {
    type_line 'cgsched run -e "PS1=inner> " -- bash --norc; echo "ended $?"'
    wait_until screen_has '^inner>'
    type_line 'sh -c "echo >asleep; exec sleep 999"'
    wait_for_file asleep
    screen_do send-keys C-z
    wait_until screen_has 'Stopped'
    screen_do send-keys C-c
    screen_do resize-window -x 70 -y 25
    has_new_size() {
        type_line 'stty size'
        screen_has '^25 70'
    }
    wait_until has_new_size
    wait_for_state 1 running
    type_line 'disown; exit 6'
    wait_until screen_has '^ended 6'
}

@test "run says why its task has not started" {
    cgsched submit sleep 999
    type_line 'cgsched run true'
    wait_until screen_has 'task 2 has not started'
    screen_do send-keys C-c
    wait_for_state 2 cancelled
}

@test "what is typed into run's shell outlives it, but not what a script submits" {
    type_line 'cgsched run -- env PS1="inner> " bash --norc; echo "shell $?"'
    wait_until screen_has '^inner>'
    type_line 'cgsched submit --hold true'
    wait_for_state 2 paused
    type_line 'mistyped'
    wait_until screen_has 'not found'
    wait_until at_prompt inner
    screen_do send-keys C-d
    wait_until screen_has '^shell 127'
    state_is 2 paused

    type_line 'cgsched run --bash "cgsched submit --hold true; exit 1"'
    wait_until screen_has '^4'
    wait_for_state 4 cancelled
}

@test "a task in a pipeline can ask for a password, which is not shown" {
    type_line 'echo data | cgsched run --bash '\''read -rsp "Word? " w </dev/tty; echo "${#w} $(cat)"'\'' | tr a-z A-Z'
    wait_until screen_has '^Word[?]'
    wait_until terminal_is_raw
    type_line 'secret'
    wait_until screen_has '6 DATA'
    run ! screen_has secret
}

terminal_is_raw() {
    [[ $(stty -a -F "$(screen_do display -p '#{pane_tty}')") == *-icanon* ]]
}

@test "a task in a pipeline leaves the keys to the other commands, and Ctrl-Z pauses it" {
    type_line 'cgsched run sleep 999 | { read -r key </dev/tty; echo "got $key"; cat; }'
    wait_for_state 1 running
    type_line 'this'
    wait_until screen_has '^got this'
    screen_do send-keys C-z
    wait_for_state 1 paused
}

@test "Ctrl-C in run also stops the script that called it" {
    printf 'cgsched run sleep 999\ntouch next\n' >script
    type_line 'bash script; echo "never $?"'
    wait_for_state 1 running
    wait_until terminal_is_raw
    screen_do send-keys C-c
    wait_for_state 1 cancelled
    wait_until at_prompt outer
    type_line 'echo "back $?"'
    wait_until screen_has '^back 130'
    [[ ! -e next ]]
}

@test "a run in the background does not take the shell's keys, and gets them after fg" {
    type_line 'cgsched run head -n 1 >taken &'
    wait_for_state 1 running
    type_line 'echo "for the $((1 + 1))nd"'
    wait_until screen_has '^for the 2nd'
    type_line fg
    wait_until screen_has '^cgsched run head'
    type_line mine
    cgsched wait 1
    equal "$(<taken)" mine
}

@test "runs that overlap leave the terminal as it was, and --pids counts only the task's own" {
    cat >script <<'END'
before=$(stty -g)
gated() { cgsched run -c 0 --pids 1 python3 -c "
import os, time
while not os.path.exists('$1'): time.sleep(0.02)"; }
gated first </dev/tty &
until [ "$(stty -g)" != "$before" ]; do sleep 0.02; done
gated second
echo "code $? $([ "$(stty -g)" = "$before" ] && echo restored)"
END
    sed -i "s|python3|$(python3 -c 'import sys; print(sys.executable)')|" script
    type_line 'bash script'
    wait_for_state 2 running
    wait_until has_been_sampled 2
    touch first
    cgsched wait 1
    touch second
    wait_until screen_has 'code 0 restored'
}

has_been_sampled() {
    (($(field "$1" 'peak_memory // 0') > 0))
}

@test "a shell under exec has job control and the terminal's size, and Ctrl-C spares the task" {
    type_line "cgsched alloc && SHELL=sh cgsched exec -e 'PS1=inner> ' 1; echo \"left \$?\""
    wait_until screen_has '^inner>'
    type_line 'stty size; sh -c "echo begun | tr a-z A-Z; exec sleep 999"'
    wait_until screen_has '^20 60'
    wait_until screen_has '^BEGUN'
    screen_do send-keys C-z
    wait_until screen_has Stopped
    # The shell drops what it has read when Ctrl-C reaches it.
    prompts_are() { [[ $(screen_do capture-pane -p | grep -c '^inner>') == "$1" ]]; }
    wait_until prompts_are 2
    screen_do send-keys C-c
    wait_until prompts_are 3
    type_line 'exec sh -c "exit 4"'
    wait_until screen_has 'left 4'
    state_is 1 running
}

@test "srun --pty gives rank 0 a terminal, and other ranks get what is typed only in the foreground" {
    type_line "cgsched srun -O -n 2 --pty sh -c 'echo rank\$SLURM_PROCID \$(stty size)'"
    wait_until screen_has '^rank0 20 60'
    wait_until at_prompt outer
    type_line "cgsched srun sh -c 'echo >began; read -r line; echo got-\$line' &"
    wait_for_file began
    type_line 'echo shell$((1 + 1)); fg'
    wait_until screen_has '^shell2'
    type_line typed
    wait_until screen_has '^got-typed'
}
