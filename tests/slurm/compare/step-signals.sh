# Which signals reach the steps and which the batch shell, and a job that requeues itself.
# shellcheck shell=bash disable=SC2016,SC2154

# The shells run only built-in commands, as the cluster also signals a step's children.
mkfifo never
script listen 'for s in USR1 USR2; do trap "echo $s >>$1" $s; done' \
    'trap "echo TERM >>$1; exit 1" TERM' \
    '[[ $1 == step ]] || srun bash listen step &' \
    'echo up >>"$1"; while :; do read -rt 0.2 <>never; done'
job SGNL listen shell
has() {
    grep -qsx "$2" "$1"
}
wait_until has shell up
wait_until has step up

try scancel --signal=USR1 "$SGNL"
wait_until has step USR1
try scancel --batch --signal=USR2 "$SGNL"
wait_until has shell USR2
try scancel "$SGNL"
finish "$SGNL"
show shell
head -n 2 step
grep -c USR2 step || true

# Slurm waits $REQUEUE_SECONDS before the second run. StartTime=now must not cut that short: slurmd
# fails a job that it is asked to start in the second in which it ended the first run.
script again 'srun sh -c "echo run \${SLURM_RESTART_COUNT:-0} step \$SLURM_STEP_ID"' \
    '[[ -z $SLURM_RESTART_COUNT ]] || exit 0' \
    'trap "" TERM; srun sh -c "trap \"\" TERM; scontrol requeuehold $SLURM_JOB_ID; echo requeued: \$?; exit 255" 2>/dev/null'
job SELF -o runs -e /dev/null --open-mode=append again
wait_until has runs 'requeued: 0'
wait_until queue_says "$SELF" %T PENDING
try scontrol release "$SELF"
finish "$SELF"
try squeue -h -t all -j "$SELF" -o %T
cut -d' ' -f1-2 runs
