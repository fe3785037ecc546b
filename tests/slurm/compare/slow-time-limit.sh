# A warning before the time limit, and the end at it. Slurm takes about two minutes.
# shellcheck shell=bash disable=SC2016,SC2154

job LIMT -t 1 --signal=B:USR1@30 --wrap "trap 'echo USR1 >>signals' USR1; $STAY"
job SPAR -t 1 --signal=USR1@30 --wrap "trap 'echo USR1 >>spared' USR1; touch spared; $STAY"
finish "$LIMT" "$SPAR"
show signals spared
try squeue -h -t all -j "$LIMT" -o '%t %T %r'
wait_until accounts_say "$LIMT" 'TIMEOUT CANCELLED'
try sacct -b -j "$LIMT"
