#!/usr/bin/env bats
# Everyday scripts behave on Slurm as they do on this machine.
# shellcheck disable=SC2016

load helpers

@test "writers that a script leaves behind get time to finish, and no more than they need" {
    submit --linger 1h -- bash -c 'seq 300000 | tee >(sleep 0.5; gzip >s.gz) >/dev/null'
    submit --linger 1h -- sh -c 'setsid sh -c "sleep 0.5; echo late >detached" & env -i sh -c "sleep 1; echo late >bare" &'
    cgsched wait 1 2
    cmp <(zcat s.gz) <(seq 300000)
    equal "$(cat detached bare | xargs)" 'late late'
    equal "$(field 1 killed) $(field 2 killed)" 'null null'
}

@test "what outstays --linger is killed and named, and the exit code stands" {
    cp /bin/sleep 'a) b'
    submit --array 0,3 --linger 2.5s --shell \
        'left() { echo $! >>pids; until grep -qxF "$1" /proc/$!/comm; do sleep 0.02; done; }
         sleep 999 & left sleep; (trap "" TERM; exec setsid "./a) b" 999) & left "a) b"; exit {}'
    run -1 cgsched wait 1 2
    equal "$(outcome 1) $(field 1 exit_code), $(outcome 2) $(field 2 exit_code)" 'done exit 0, failed exit 3'
    equal "$(field 1 'killed | sort | join(",")')" 'a) b,sleep'
    says 2 'killed what it left running: '
    says 2 ' (--linger gives more time)'
    has_lines pids 4
    while read -r pid; do
        wait_until is_gone "$pid"
    done <pids
}

@test "on a cancel, a program whose shell has died gets the grace to save its work" {
    echo 'trap "sleep 1; echo saved >state; exit" TERM; echo >ready; while :; do sleep 0.1; done' >work
    submit --linger 0 --grace 20s --shell 'sh work; echo unreached'
    wait_for_state 1 running
    wait_for_file ready
    cgsched cancel 1
    equal "$(<state)" saved
}

@test "that program gets the grace even if Slurm's SIGTERM reaches the batch script last" {
    # It sends Slurm's signals itself, in that order. The sleep is the batch script's wait for its own.
    cat >work <<'END'
trap 'sleep 1; echo saved >state; exit' TERM
kill -s CONT 0
kill -s TERM $PPID
until pgrep -g 0 -x sleep; do :; done
kill -s TERM 0
END
    submit --linger 0 --grace 20s --shell 'sh work; echo unreached'
    run -1 cgsched wait 1
    equal "$(<state)" saved
}

@test "a cancel waits for the grace, not for --linger" {
    submit --linger 1h --grace 1h --shell '(trap "" TERM; echo >ready; exec setsid sleep 999) & echo $$ $! >pids'
    wait_for_state 1 running
    wait_for_file ready
    wait_for_file pids
    read -r main left <pids
    wait_until is_gone "$main"
    cgsched cancel --grace 1s 1
    wait_until is_gone "$left"
}

@test "a job that a task submits is not one of its leftovers" {
    submit --linger 0 --node n1 --shell \
        'sbatch -w n2 --wrap "echo >began; until [ -e go ]; do sleep 0.1; done; echo >ended"
         until [ -e began ]; do sleep 0.1; done'
    cgsched wait 1
    touch go
    wait_for_file ended
    equal "$(field 1 killed)" null
}

@test "outputs get their folders, are emptied, and never have holes" {
    echo 'old and much longer than the new' >again
    submit -o 'logs/deep/%j_%%j.out' --shell 'echo a long first line; echo x >/dev/stderr; echo y'
    submit -o again --error ./again --shell 'echo new; echo newer >&2; echo newest'
    mkfifo pipe
    submit -o pipe echo piped
    equal "$(<pipe)" piped
    cgsched wait 1-3
    cmp logs/deep/1_%j.out <(printf 'x\ny\n')
    equal "$(xargs <again)" 'new newer newest'
}

@test "--stdin gives a file, or what was read at the submit" {
    { printf -- '-%%s\0\r\n#SBATCH --hold\n\047' && head -c 100000 /dev/urandom; } >data
    submit --stdin data cat
    submit --array 1-2 --stdin - cat <data
    submit --stdin - cat </dev/null
    cgsched wait 1-4
    for id in 1 2 3; do
        cmp <(cgsched logs "$id") data
    done
    equal "$(cgsched logs 4)" ''

    head -c 600000 /dev/zero >large
    run -2 submit --stdin - cat <large
    contains "$output" '--stdin FILE'
}

@test "--bash has exported functions, and srun starts steps" {
    # shellcheck disable=SC2317
    greet() { echo "hello $1"; }
    export -f greet
    submit --bash 'greet "$(cat <(echo there))"'
    submit --sbatch=-N2 --shell 'srun printenv SLURMD_NODENAME | sort'
    cgsched wait 1 2
    equal "$(cgsched logs 1), $(cgsched logs 2 | xargs)" 'hello there, n1 n2'
}

@test "Slurm's array variables describe the sweep, also for a task that is sent alone" {
    local report='echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT $SLURM_ARRAY_TASK_MIN'
    report+=' $SLURM_ARRAY_TASK_MAX $SLURM_ARRAY_TASK_STEP >"$CGSCHED_RESULT"'
    submit --array 100-104:2 --shell "$report"
    submit --array 8-9,5 --max-running 1 --shell "$report"
    equal "$(cgsched fetch 1-3 | paste -sd,)" '100 3 100 104 2,102 3 100 104 2,104 3 100 104 2'
    equal "$(cgsched fetch 4-6 | sort | paste -sd,)" '5 3 5 9 1,8 3 5 9 1,9 3 5 9 1'
}

@test "--unbuffered shows a line while its program still runs" {
    submit --unbuffered --shell '{ echo early; sleep 999; } | cut -c1-'
    wait_until logs_are 1 early
}

logs_are() {
    [[ $(cgsched logs "$1") == "$2" ]]
}

@test "the submitter's limits and niceness arrive, unless the cluster keeps a limit back" {
    local report='echo $(ulimit -Ss) $(ulimit -Sn) $(nice)'
    cgsched start
    (ulimit -S -s 16000 -n 900 && nice -n 5 cgsched submit --on slurm --shell "$report")
    (ulimit -S -s 16000 -n 900 && submit --sbatch=--propagate=STACK --shell "$report")
    cgsched wait 1 2
    equal "$(cgsched logs 1)" "16000 900 $(nice -n 5 nice)"
    contains "$(cgsched logs 2)" '16000 '
    lacks "$(cgsched logs 2)" ' 900 '
}
