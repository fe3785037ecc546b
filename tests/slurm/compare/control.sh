# scontrol's changes to jobs, and signals for the batch shell.
# shellcheck shell=bash disable=SC2016,SC2154

job LATE --begin=now+1day -J before -t 10 --wrap true
job RUNS -t 10 --wrap "trap 'echo USR1 >>signals' USR1; trap 'echo TERM >>signals; exit' TERM; $STAY"
job ONCE --no-requeue --wrap "$STAY"
job AGIN -o again --open-mode=append --wrap "echo restarts: \${SLURM_RESTART_COUNT:-none}; $STAY"
job ENDS --wrap true

# A day without its year is the next such day.
for begin in 01/01 1231-23:59; do
    job DATE --begin="$begin" --wrap true
    squeue -h -j "$DATE" -o '%T %S'
    scancel "$DATE"
done

try scontrol update JobId="$LATE" TimeLimit=1:00:00 JobName=after Comment=changed Partition=other Nice=5
try scontrol update job="$LATE" timelimit=+30
try squeue -h -j "$LATE" -o '%j %l %k %P %y'
try squeue -h -j "$LATE" -p main
try scontrol update job "$LATE" Comment=spaced
try scontrol update JobId="9999,$LATE" TimeLimit=45
try scontrol update JobId="$LATE" Nice+=1
try squeue -h -j "$LATE" -o '%l %k %y'
try scontrol show job "$LATE" "$RUNS"
try scontrol uhold "$LATE"
try squeue -h -j "$LATE" -o %r
try scontrol release "$LATE"
try scontrol update JobId="$LATE" NoSuchKey=1
for verb in suspend resume requeue; do
    try_all scontrol "$verb" "$LATE"
done
try_all scontrol update JobId=9999 TimeLimit=1
try_all scontrol show job 9999
try scontrol hold 9999
try scontrol nonsense
try scontrol show hostnames 'a[08-10,3],b'

for id in "$RUNS" "$ONCE" "$AGIN"; do
    wait_until test -e "started$id"
done
# Not the job that is signalled below: Slurm's resume takes a while, and drops signals meanwhile.
try_all scontrol resume "$ONCE"
try scontrol suspend "$ONCE"
try scontrol suspend "$ONCE"
try squeue -h -j "$ONCE" -o %T
try scontrol resume "$ONCE"
try scontrol update JobId="$RUNS" StartTime=now+1hour
try scontrol update JobId="$RUNS" TimeLimit=5
try squeue -h -j "$RUNS" -o '%T %l'
try scontrol hold "$ONCE"
try squeue -h -j "$ONCE" -o %T
try_all scontrol requeue "$ONCE"

try scancel --batch --signal=USR1 "$RUNS"
wait_until test -s signals
try scancel "$RUNS"
finish "$RUNS" "$ENDS"
show signals
try scontrol release "$ENDS"

rm "started$AGIN"
try scontrol requeuehold "$AGIN"
wait_until queue_says "$AGIN" %T PENDING
try scontrol release "$AGIN"
wait_until test -e "started$AGIN"
scontrol show job "$AGIN" | grep -o 'Restarts=[0-9]*'
touch go
scontrol update JobId="$LATE" StartTime=now
finish "$AGIN" "$ONCE" "$LATE"
grep restarts again
