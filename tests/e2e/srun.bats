#!/usr/bin/env bats
# srun and salloc. What they share with Slurm's is compared in tests/slurm; this is the rest.
# shellcheck disable=SC2016 # the ranks' shells expand these

load helpers
load gpus

srun() {
    cgsched srun "$@"
}

@test "srun is a job of its own, which ends with its exit code, its time limit or its death" {
    run -4 --separate-stderr srun -n 2 -c 2 --mem 100 -l sh -c 'echo $SLURM_JOB_ID $CGSCHED_CPUS; exit $((3 + SLURM_PROCID))'
    equal "$(sort <<<"$output" | paste -sd,)" '0: 1 4,1: 1 4'
    equal "$(cgsched show --json 1 | jq -c '[.name, .exit_code, .limits.memory]')" '["sh",4,104857600]'

    # A rank that exits quietly when it is stopped must not make the job look like a success.
    background srun -t 1 sh -c "trap 'exit 0' TERM; $(await_trap began)" 2>err
    wait_for_file began
    cgsched set --time 0.1s 2
    exit_code_is $! 1
    contains "$(<err)" 'time limit'

    background cgsched srun -c 32 sh -c 'echo $$ >pid; exec sleep 999'
    wait_for_file pid
    run -1 srun --immediate true
    contains "$output" 'Requested nodes are busy'
    kill -KILL $!
    wait_for_state 3 cancelled
    wait_for_state 4 cancelled
    is_gone "$(<pid)"

    cgsched slurm-path # without that folder, the srun below would be a real one
    run -3 cgsched salloc -n 2 sh -c 'cgsched info --json | jq .task; srun echo rank; exit 3'
    contains "$output" $'\n5\nrank\nrank\nsalloc: Relinquishing job allocation 5'
    equal "$(outcome 5)" 'failed exit'
    for words in '-N 2 true' '--mpi=pmix true' '--jobid 5 true' 'true : true' ''; do
        # shellcheck disable=SC2086 # several words
        run -1 srun $words
    done
    run -0 srun --mpi=list
    equal "$output" $'MPI plugin types are...\n\tnone\n\tpmi2'

    # A task that is submitted from a job has the job's variables, but its steps are its own.
    run -0 cgsched salloc -Q -n 2 cgsched run --cpus 0 sh -c \
        'cgsched srun sh -c "echo \$((CGSCHED_TASK_ID - $SLURM_JOB_ID)) \$((SLURM_JOB_ID - $SLURM_JOB_ID))"'
    equal "$output" '1 1'
}

@test "ranks share input and output without loss or torn lines" {
    seq 100000 >numbers
    equal "$(srun -n 3 sh -c '[ $SLURM_PROCID = 1 ] || cksum' <numbers | uniq -c | xargs)" "2 $(cksum <numbers)"
    equal "$(srun -n 3 seq 100000 | sort -n | uniq -c | awk '$1 == 3' | wc -l)" 100000
    equal "$(srun -l head -c 200000 /dev/zero | wc -c)" 200004
    equal "$(srun -u sh -c '[ -t 1 ] && printf "a\nb"')" $'a\nb'
    equal "$(srun -n 2 yes 2>/dev/null | head -n 1)" y
    run -255 srun -o 1 true
    run -1 srun -n 2 -o /dev/full echo lost
    contains "$output" 'No space left'
    run -1 srun -n 2 wc -l </
    contains "$output" 'cannot read the input'

    printf '%s\n' '# ranks' "2,0 echo %t %o 'a  %t' \\" '  more' '* echo other' >programs
    equal "$(srun -n 3 --multi-prog programs last | sort | paste -sd,)" '0 1 a  %t more last,2 0 a  %t more last,other last'
    echo '0 true' >programs
    run -255 srun -n 2 --multi-prog programs
    contains "$output" 'no line has a command for task 1'
}

@test "a rank cannot empty srun's log, and its unfinished line gets there at once" {
    echo earlier >log
    srun sh -c 'echo out >/dev/stdout; echo err >/dev/stderr' >>log 2>&1
    equal "$(xargs <log)" 'earlier out err'

    mkfifo go
    background cgsched srun sh -c 'printf 50%%; read -r _ <go' >progress
    wait_for_file progress
    equal "$(<progress)" 50%
    echo >go
    exit_code_is $! 0
}

@test "what a rank leaves in its process group may finish, until srun gets a signal" {
    srun bash -c 'echo result > >(while kill -0 $$ 2>/dev/null; do :; done; sleep 0.05; cat >file)'
    equal "$(<file)" result

    background cgsched srun sh -c 'trap "" TERM; sleep 999 & echo $! >left; echo $$ >rank'
    wait_for_file rank
    wait_until is_gone "$(<rank)"
    kill $! || true
    exit_code_is $! 0
    wait_until is_gone "$(<left)"
}

@test "an empty value, as of an unset variable, selects no job, and a wrong state is an error" {
    cgsched sbatch --hold --array '1, 3,' --wrap true
    equal "$(cgsched squeue -hr -j -o %K | xargs)" '1 3'
    equal "$(cgsched squeue -h --jobs=)$(cgsched squeue -h -j '')$(cgsched sacct -n -j '')" ''
    run -1 cgsched scancel ''
    run -1 cgsched scancel --me --states ''
    run -1 srun --jobid '' true
    run -1 cgsched sinfo -t idle,nonsense
    contains "$output" "Bad state string: 'nonsense'"
    equal "$(cgsched sinfo -h -o %t -t down,IDL,maint)$(cgsched sinfo -h -t 'idle&cloud')" idle
    equal "$(cgsched squeue -hr -o %i | xargs)" '2_1 2_3'
    cgsched cancel --all
}

@test "a batch job is told which of the machine's GPUs it has" {
    hold --gpus 1
    cgsched sbatch -W -o out --gpus 1 --wrap 'echo $SLURM_JOB_GPUS $CGSCHED_GPUS'
    equal "$(<out)" '1 GPU-b'
    cgsched cancel 1
}

@test "a job's binding of GPUs holds for its steps" {
    seen() {
        cgsched sbatch -QW -o out "$@" --wrap 'srun -l printenv CGSCHED_GPUS'
        sort out | xargs
    }
    equal "$(seen --gpus 2 --ntasks-per-gpu 2)" '0: GPU-a 1: GPU-a 2: GPU-b 3: GPU-b'
    equal "$(seen -n 2 --gpus-per-task 1 --gpu-bind none)" '0: GPU-a,GPU-b 1: GPU-a,GPU-b'
}

@test "steps share out their job's CPUs and GPUs" {
    cgsched salloc --no-shell -c 3 --gpus 2
    step() { srun --jobid 1 "$@"; }
    hold='echo $CGSCHED_GPUS >"$0"; exec sleep 999'
    background cgsched srun --jobid 1 --gpus 1 sh -c "$hold" first
    local first=$!
    wait_for_file first
    background cgsched srun --jobid 1 --gres gpu:1 sh -c "$hold" second
    wait_for_file second
    equal "$(<first) $(<second)" 'GPU-a GPU-b'

    step true
    run -1 step --immediate -n 2 true
    contains "$output" 'Requested nodes are busy'
    step --overlap -n 3 true
    background cgsched srun --jobid 1 --gpus 1 sh -c "$hold" third
    kill -KILL "$first"
    wait_for_file third
    equal "$(<third)" GPU-a

    # CUDA numbers the cards in the order of the bus, where b comes first.
    visible() { step --overlap -n 2 -l "$@" sh -c 'echo $CGSCHED_GPUS $CUDA_VISIBLE_DEVICES' | sort | paste -sd' '; }
    equal "$(visible --gpus-per-task 1)" '0: GPU-a 1 1: GPU-b 0'
    contains "$(visible --gpus-per-task 1 --gpu-bind none)" '1: GPU-a,GPU-b'
    contains "$(visible)" '0: GPU-a,GPU-b'
    equal "$(visible --gpu-bind single:1)" '0: GPU-a 1 1: GPU-b 0'
    equal "$(visible --gpu-bind single:2)" '0: GPU-a 1 1: GPU-a 1'
    equal "$(visible --gres none)" '0:  1: '
    run -1 step --gpu-bind map_gpu:1,0 true
    contains "$output" 'cannot be honoured'
    run -1 step --gpus 3 true
    contains "$output" 'the job has 2'
}

# A job's own first command can also find it so, for the moment until the keeper reports its start.
@test "--jobid takes one element of an array" {
    cgsched sbatch --array 5-7 --wrap 'sleep 999'
    equal "$(srun --jobid 3_6 printenv SLURM_JOB_ID SLURM_ARRAY_TASK_ID | xargs)" '2 6'
    run -1 srun --jobid 3_8 true
    contains "$output" "Invalid job id specified: '3_8'"
    run -1 srun --jobid '3_[5-6]' true
    contains "$output" 'several jobs'
    cgsched cancel --all
}

@test "a step waits for a job that is not yet known to run" {
    cgsched alloc --cpus 32
    cgsched alloc --no-wait
    background cgsched srun --jobid 2 touch ran 2>err
    wait_for_file err
    contains "$(<err)" 'task 2 has not started'
    cgsched cancel 1
    exit_code_is $! 0
    [[ -e ran ]]
}
