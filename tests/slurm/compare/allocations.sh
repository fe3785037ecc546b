# salloc, and srun outside a job.
# shellcheck shell=bash disable=SC2016,SC2154

export SLURM_PARTITION=main SALLOC_PARTITION=main
note='echo $SLURM_JOB_ID >id'

# ended LABEL: shows how the job in the file "id" ended.
ended() {
    label "$(<id)" "$1"
    finish "$(<id)"
    squeue -h -t all -j "$(<id)" -o '%i %j %T %C %l'
}

try srun -Q -N 1 -n 2 -c 2 -t 5 -o 'rank%t' sh -c "$note"'; echo $SLURM_PROCID $SLURM_NTASKS $SLURM_CPUS_ON_NODE $SLURM_JOB_NAME'
ended GOOD
show rank0 rank1
try srun -Q -t 5 -J named sh -c "$note; cat; exit 3" <<<typed
ended FAIL
try srun -Q -t 5 sh -c "$note"'; scancel $SLURM_JOB_ID; sleep 999'
ended STOP
printf '%s\n' '0-1 echo first' '2 echo last' >programs
srun -Q -N 1 -l --multi-prog programs | sort

try salloc -N 1 -n 2 -t 5 sh -c "$note"'; echo $SLURM_JOB_NAME $SLURM_NTASKS; srun -l echo rank | sort; exit 3'
grep -E 'Granted|Relinquishing' ../stderr
ended ALOC
try salloc -Q -t 5 true

salloc --no-shell -t 5 2>&1 | sed -n 's/.*Granted job allocation //p' >id
try srun --jobid "$(<id)" sh -c 'echo $SLURM_JOB_ID $SLURM_STEP_ID'
scancel "$(<id)"
ended HOLD
try srun --jobid "$(<id)" true
try srun --jobid 9999 true
try srun --no-such-option true
