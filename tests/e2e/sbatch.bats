#!/usr/bin/env bats
# sbatch and its kin, where they differ from Slurm or reach into cgsched. tests/slurm/compare/ has
# what must be the same as in Slurm.
# shellcheck disable=SC2016,SC2154

load helpers
load users

setup() {
    scheduler_setup
    SLURM_PATH=$(cgsched slurm-path)
    PATH=$SLURM_PATH:$PATH
    # A real Slurm may be installed too.
    equal "$(realpath "$(command -v sbatch)")" "$(realpath "$(command -v cgsched)")"
}

script() {
    printf '%s\n' '#!/bin/sh' "${@:2}" >"$1"
}

@test "a job gets real limits, a partition is a queue, and --test-only says what has no effect" {
    settings 'cpus = 4' 'mem = 1G' '[resources]' 'matlab = 2' '[queue.short]' 'cpus = 3' 'max-time = 1h'
    script job.sh '#SBATCH -n 2 --mem-per-cpu=50 -t 30 -p none,short -L matlab:2 --nice=7 --hold' \
        '#SBATCH -A lab --constraint=fast' '#PBS -l nodes=1' true '#SBATCH --mem=1T'
    run -0 --separate-stderr sbatch job.sh
    equal "$output, $stderr" 'Submitted batch job 1, '
    equal "$(cgsched show --json 1 | jq -c '[.queue, .priority, (.limits | .cpus, .memory, .time, .resources)]')" \
        '["short",-7,2,104857600,1800,["matlab=2"]]'

    run -0 cgsched sbatch --test-only -p gpu job.sh
    contains "$output" '--account=lab has no effect'
    contains "$output" '--constraint=fast has no effect'
    contains "$output" "there is no queue 'gpu'"
    contains "$output" 'the #SBATCH in line 6 has no effect'
    contains "$output" '#PBS'
    run -1 sbatch --test-only -t 2:00:00 job.sh
    contains "$output" max-time

    equal "$(sbatch --parsable -H -p gpu --wrap true)" 2
    equal "$(squeue -h -p gpu -o '%i %P')" '2 default'
    sbatch -H -p short --exclusive --mem=0 --wrap true
    equal "$(squeue -h -j 3 -o '%C %m')" '3 1G'
    sbatch -H -p short --exclusive --mem-per-cpu=10 --wrap true
    equal "$(squeue -h -j 4 -o '%C %m')" '3 30M'
    scontrol update JobId=2 Partition=short
    equal "$(squeue -h -p gpu,none)" ''
    equal "$(sinfo -h -o '%P %l' | sort | xargs)" 'default* infinite short 1:00:00'
    equal "$(sacctmgr -nP list user format=account)" lab

    run -0 cgsched submit --hold job.sh
    contains "$output" 'cgsched sbatch job.sh'
    chmod +x job.sh
    run -0 cgsched submit --hold ./job.sh
    contains "$output" 'cgsched sbatch ./job.sh'
}

@test "what cannot be honoured is refused with the reason, and nothing is queued" {
    refused() {
        run ! sbatch "${@:2}"
        contains "$output" "$1"
    }
    script two.sh '#SBATCH --nodes=2' true
    script parts.sh '#SBATCH -n 1' '#SBATCH hetjob' true
    script quote.sh '' '#SBATCH -J "open' true
    script container.sh '#SBATCH --container=/image' true
    printf '#!/bin/sh\r\ntrue\r\n' >dos.sh
    refused 'this machine is the only node' two.sh
    refused 'this machine is the only node' -n 4 --ntasks-per-node=2 --wrap true
    refused 'line 3 of the script: a heterogeneous job' parts.sh
    refused 'line 3 of the script: a " is not closed' quote.sh
    refused '--container cannot be honoured' container.sh
    refused 'line breaks' dos.sh
    refused 'mutually exclusive' --mem=1G --mem-per-cpu=1G --wrap true
    refused 'the limit is 4000000' --array=0-999999999 --wrap true
    refused "there is no job '99'" -d afterok:99 --wrap true
    refused "there is no job ''" -d afterok: --wrap true
    refused GPU --gres=gpu:63 --wrap true
    equal "$(sbatch --parsable -H -a 1-2 --nodes=1 two.sh)" 2
    refused 'the same indexes' -d aftercorr:2 -a 0-1 --wrap true
    run -1 scancel -u ''
    equal "$(squeue -h -o %i)" '2_[1-2]'
}

@test "a job finds these commands, makes its output's folder, and outlives the job that submitted it" {
    script inner.sh 'echo "${SLURM_ARRAY_TASK_ID:-no index} ${SLURM_NTASKS:-no ranks}"'
    run -3 env PATH="${PATH#*:}" cgsched sbatch -W -a 4 -n 1 -o 'logs/%A/%a' \
        --wrap "command -v srun; [ \"\$(command -v sbatch)\" = '$SLURM_PATH/sbatch' ] && sbatch -H inner.sh; exit 3"
    equal "$(<logs/1/4)" "$SLURM_PATH/srun"$'\nSubmitted batch job 2'
    scontrol release 2
    cgsched wait 2
    equal "$(<slurm-2.out)" 'no index no ranks'

    scontrol requeue 2
    cgsched wait 2
    equal "$(sacct -nXP -j 2 -o State,Restarts)" 'COMPLETED|1'
}

@test "a signal or a requeue that does nothing is an error, and SIGKILL for the shell is no cancel" {
    script job.sh 'again() { scontrol requeue $SLURM_JOB_ID; echo $? >code; exit; }' 'trap again TERM' \
        "$(await_trap 'began$SLURM_JOB_ID')"
    sbatch -H job.sh
    run -1 scancel -s USR1 1
    contains "$output" 'not running'
    scontrol release 1
    sbatch job.sh
    wait_for_file began1
    wait_for_file began2
    wait_for_state 2 running
    scancel 1
    cgsched set --linger 0 2
    scancel --batch -s KILL 2
    run -1 cgsched wait 1-2
    equal "$(<code), $(sacct -nXP -o State,ExitCode | cut -d' ' -f1 | xargs)" '1, CANCELLED FAILED|0:9'
}

@test "after, afternotok and alternatives take no id and no running place, and outlast a crash" {
    settings '[queue.default]' 'running = 1'
    sbatch -H --wrap 'exit 1'
    sbatch -H --wrap true
    equal "$(sbatch --parsable -d after:1 --wrap true)" 3
    sbatch -d afternotok:1 --wrap true
    sbatch -d 'afterok:1?afterok:2' --wrap true
    sbatch -d 'afterok:1?afternotok:2' --wrap true
    sbatch -d after:1+60 --wrap true
    equal "$(squeue -h -j 3 -o '%r %E')" 'Dependency after:1'
    crash_daemon
    scontrol release 1
    cgsched wait 3-4
    equal "$(sacct -nXP -j 5,6,7 -o State | xargs)" 'PENDING PENDING PENDING'
    scontrol release 2
    cgsched wait 5
    equal "$(squeue -h -t all -j 6,7 -S i -o %r | xargs)" 'DependencyNeverSatisfied Dependency'
    contains "$(cgsched show --json 7 | jq -r .message)" 'begins in 59m'
}

@test "--when starts a task beside a running one, after the delay, and refuses bad conditions" {
    cgsched submit --hold --cpus 0 -- sleep 60
    cgsched submit --when started:1+200ms true
    contains "$(cgsched dag)" 'with a condition on 1'
    cgsched resume 1
    cgsched wait 2
    equal "$({ cgsched show --json 1 && cgsched show --json 2; } | jq -sc '[.[0].state, .[1].started_at - .[0].started_at >= 0.2, .[1].when]')" \
        '["running",true,["started:1+200ms"]]'
    for bad in started begun:1 done: done:1+5s started:1+x ended:99; do
        run ! cgsched submit --when-any "$bad" true
        contains "$output" when
    done
    cgsched cancel 1
}

@test "a large array is folded, and its elements that differ keep their own rows" {
    cgsched drain
    sbatch -a 10-100009 --wrap true
    sbatch --wrap true
    scancel 100000_70000
    scontrol hold '100000_[80000-80001]'
    equal "$(squeue -h -S i -o '%i %r')" '100000_[10-69999,70001-79999] Resources
100000_[80000-80001] JobHeldUser
100000_[80002-100009] Resources
100001 Resources'
    equal "$(sacct -nP -j 100000 -s CA -o JobID,JobIDRaw)" '100000_70000|69991'
    equal "$(squeue -h -r -j '100000_[100-1100]' -o %K)" "$(seq 100 1100)"
    scontrol update JobId=100000_5000 TimeLimit=7
    scontrol update JobId=100000_5002 Comment=odd
    equal "$(squeue -h -S i -j '100000_[10-6000]' -o '%K %l %k')" '10-4999 UNLIMITED (null)
5000 7:00 (null)
5001 UNLIMITED (null)
5002 UNLIMITED odd
5003-6000 UNLIMITED (null)'
    equal "$(squeue -h -r -j '100000_[10-2000]' -O StdOut:999 | tail -n 1 | xargs)" "$PWD/slurm-100000_2000.out"
    scancel 100000
    equal "$(squeue -h -o %i)" 100001
}

@test "scontrol changes the pending elements of an array that has begun" {
    sbatch -a 1-3%1 --wrap 'sleep 999'
    wait_for_state 1 running
    run -1 scontrol update JobId=3 StartTime=now+1day
    contains "$output" 'no longer pending'
    equal "$(squeue -h -S i -o '%K %r' | xargs)" '1 None 2-3%1 BeginTime'
    scancel 3
}

@test "sacct tells each way of failing, also of the scheduler's own tasks, and escapes their names" {
    sbatch -D /no/such/folder --wrap true
    sbatch -d afterok:1 --wrap true
    cgsched submit --time 10ms --name $'a\e[2Jb' -- sleep 60
    sbatch --mem=8 --wrap 'head -c 100000000 /dev/zero | tr "\0" x | { sort; sleep 60; }'
    cgsched submit --each <(seq 2) -- true
    run -1 cgsched wait --all
    equal "$(sacct -nXP -o JobID,JobName,State,ExitCode)" '1|wrap|FAILED|0:53
2|wrap|CANCELLED|0:0
3|a\x1b[2Jb|TIMEOUT|0:0
4|wrap|OUT_OF_MEMORY|0:125
6_0|true|COMPLETED|0:0
6_1|true|COMPLETED|0:0'
    equal "$(squeue -h -t all -j 2 -o %r)" DependencyNeverSatisfied
    equal "$(sacct -nXP -j 4 -o JobID,DerivedExitCode)" '4|'
    cgsched clean 5
    equal "$(sacct -nXP -j 6_0,6_1,1 -o JobID | xargs)" '1 6_1'
}

@test "an array keeps its id when its last element has been cleaned away" {
    sbatch --hold --array 1-3 --wrap true
    sbatch --hold --wrap true
    scancel 3_3 4
    cgsched clean 3-4
    equal "$(squeue -h -r -j 3 -o %i | xargs)" '3_1 3_2'
    equal "$(sacct -nXP --array -j 3_2,3_3,4,5 -o JobID)" 3_2
    scancel 3
    equal "$(sacct -nXP -j 3 -o JobID,State | cut -c1-13 | xargs)" '3_1|CANCELLED 3_2|CANCELLED'
}

@test "--wait does not take an array for a success once its failed element is cleaned away" {
    background sbatch -W -a 1-2 --wrap '[ $SLURM_ARRAY_TASK_ID = 2 ] || exit 5
        until [ -e go ]; do echo >began; sleep 0.05; done' 2>err
    wait_for_file began
    run -1 cgsched wait 1
    cgsched clean 1
    touch go
    exit_code_is $! 1
    contains "$(<err)" 'cleaned away'
}

@test "a job's output says that it has passed its time limit, before the script hears of it" {
    sbatch -o 'out %j' --wrap 'trap "echo stopping; exit" TERM; echo working; while :; do sleep 0.05; done 2>/dev/null'
    wait_until grep -qs working 'out 1'
    cgsched set --time 1ms 1
    run -1 cgsched wait 1
    equal "$(sed -E 's/ ON .* CANCELLED AT [0-9-]{10}T[0-9:]{8} / /' 'out 1')" 'working
slurmstepd: error: *** JOB 1 DUE TO TIME LIMIT ***
stopping'
}

@test "--mail-type sends mail at the start and at the end, and the script runs as it was written" {
    mkdir bin
    script bin/mail "{ printf '%s|' \"\$@\"; sed -n '3s/^[^ ]* *\\([A-Z]*\\).*/\\1/p'; } >>'$PWD/sent'"
    chmod +x bin/mail
    printf '%s\n' '#!/bin/bash' 'echo "line $LINENO: $1"' 'exit 2' >job.sh
    PATH=$PWD/bin:$PATH
    sbatch --mail-type=ALL --mail-user='ann@example.org' -J '$(touch pwned)' job.sh word
    wait_until grep -qs FAILED sent
    equal "$(<slurm-1.out)" 'line 2: word'
    equal "$(<sent)" '-s|Slurm Job_id=1 Name=$(touch pwned) Began|ann@example.org|RUNNING
-s|Slurm Job_id=1 Name=$(touch pwned) Failed|ann@example.org|FAILED'

    rm sent
    sbatch -W --mail-type=FAIL --wrap true
    wait_until cgsched wait 4
    test ! -e sent -a ! -e pwned
    equal "$(sacct -nX -o JobID | xargs)" '1 3'
}

@test "a user sees another's jobs and cannot change them, and an administrator can" {
    share 'cpus = 4' '[users]' 'cpus = 3'
    as "$ANN" sbatch -H --exclusive --wrap true
    as "$BOB" sbatch -H --wrap true
    equal "$(as "$BOB" squeue -h -o %i | xargs), $(as "$BOB" sacct -n -o JobID | xargs)" '1 2, 2'
    run -1 as "$BOB" scancel 1
    run -1 as "$BOB" scontrol release 1
    run -1 as "$BOB" scontrol update JobId=1 JobName=mine
    as "$BOB" scancel -t PENDING
    equal "$(squeue -h -o '%i %j %r %C')" '1 wrap JobHeldUser 3'
    scancel -u "$ANN"
    equal "$(sacct -nP -o State | xargs -d '\n')" "CANCELLED by 0 CANCELLED by $BOB"

    # The note of a time limit is written as the user.
    mkdir -m 777 open
    echo kept >private
    as "$ANN" sbatch -D open -o mine --wrap 'sleep 60'
    as "$ANN" sbatch -D open -o link --wrap 'ln -sf ../private link; sleep 60'
    wait_until test -L open/link
    wait_for_state 3 running
    cgsched set --all-users --time 1ms 3-4
    run -1 cgsched wait --all-users 3-4
    contains "$(<open/mine)" 'DUE TO TIME LIMIT'
    equal "$(<private)" kept
}

@test "submit copies a script, keeps tags, fills in variables, and appends" {
    script job.sh 'echo "$1 $IDS ${AGAIN:-first}"; [ -n "$AGAIN" ]'
    cgsched submit --hold --copy --tag a=b --env-pattern IDS=%A-%L --env-pattern AGAIN=%r --array 1-2 \
        --max-running 1 --retries 1 --retry-delay 0 -o 'out%a' --append job.sh '{}'
    rm job.sh
    crash_daemon
    cgsched resume 1-2
    cgsched wait 1-2
    equal "$(<out2)" $'2 1-2 first\n2 1-2 1'
    equal "$(cgsched show --json 2 | jq -c '[.tags, .batch_size, .max_running]')" '[["a=b"],2,1]'
    no_copy_is_left() {
        [[ -z $(find "$CGSCHED_DIR" -name '*.script') ]]
    }
    wait_until no_copy_is_left
}

@test "a login shell's script finds these commands, keeps its line numbers, and can submit itself" {
    echo 'PATH=/usr/bin:/bin' >.bash_profile
    printf '%s\n' '#!/bin/bash -l' '#SBATCH -o out.%j' '' '  # comment' 'for _ in 1; do' \
        'echo "$LINENO $(command -v srun) $(wc -c <"$0")"; done' \
        '[ "$(command -v sbatch)" = "$1/sbatch" ] && [ -z "$2" ] && sbatch -Q "$0" "$1" again' true >job.sh
    HOME=$PWD sbatch --wait job.sh "$SLURM_PATH"
    cgsched wait 2
    contains "$(<out.1)" "6 $SLURM_PATH/srun "
    equal "$(<out.2)" "$(<out.1)"
}

@test "an administrator's hold binds an owner who had held the job first" {
    share
    as "$ANN" sbatch --hold --wrap true
    scontrol hold 1
    run -1 as "$ANN" scontrol release 1
    equal "$(squeue -h -o %T)" PENDING
    scontrol release 1
    as "$ANN" wait 1
}
