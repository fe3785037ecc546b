# How jobs end, as sbatch --wait, squeue, scontrol and sacct tell it.
# shellcheck shell=bash disable=SC2016,SC2154

job DONE -J succeeds -t 90 --mem=1500 -n2 -N1 --comment 'a note' --wrap true
job FAIL -J a-very-long-name --mem=1536 --wrap 'exit 3'
job KILL -J killed --mem=100 --wrap 'kill -KILL $$'
job CANC -J cancelled --mem=100 --wrap "$STAY"
job NEVR -J never -t 5 --mem=100 --hold --wrap true
job ARRY -J array --mem=100 --array=0-2 --wrap 'exit $SLURM_ARRAY_TASK_ID'
for line in true 'exit 7' 'kill -KILL $$'; do
    (sbatch -Q -W --wrap "$line" && echo 0 || echo $?) >"waited for $line" &
done
(sbatch -Q -W --array=1-3 --wrap 'exit $((SLURM_ARRAY_TASK_ID * 5 % 11))' || echo $?) >'waited for an array' &

wait_until test -e "started$CANC"
try scancel "$CANC" "$NEVR"
finish "$DONE" "$FAIL" "$KILL" "$CANC" "$NEVR" "$ARRY"
all=$DONE,$FAIL,$KILL,$CANC
try squeue -j "$all"
try squeue -t all -j "$all" -S i -o '%i %t %T %r'
try squeue -t all -j "$ARRY" -S i -h -O JobArrayID:10,StateCompact:4,exit_code:.5
for id in "$DONE" "$FAIL" "$KILL" "$CANC" "${ARRY}_1"; do
    scontrol show jobid -dd "$id" | grep -oE '\b(JobState|ExitCode|Restarts|NumCPUs)=\S+' | xargs
done

wait_until accounts_say "$all" 'COMPLETED COMPLETED FAILED FAILED FAILED CANCELLED CANCELLED CANCELLED'
wait_until accounts_say "$NEVR" CANCELLED
wait_until accounts_say "$ARRY" 'COMPLETED COMPLETED FAILED FAILED FAILED FAILED'
try sacct -j "$all" -o jobid,jobname,partition,alloccpus,state,exitcode
try sacct -b -j "$all"
try sacct -X -p -j "$all,$NEVR" -o JobID,JobIDRaw,State,ExitCode,NodeList,Timelimit,TimelimitRaw,ReqMem,ReqCPUS,NNodes,User,UID,Group,Comment,WorkDir
try sacct -P -j "$DONE" -o JobName,NTasks,NCPUS,Partition,Timelimit,ReqMem,AllocTRES,ReqTRES,User
try sacct -o JobID,State,NodeList --parsable2 -j "$ARRY" -j "$FAIL"
try sacct -X --noheader --format=jobid,state%20 --job "$CANC,${ARRY}_2"
try sacct -n -j "$FAIL.batch" -o jobid%-14,jobn%5,stat
try sacct -nX -j "$FAIL" --units=G -o ReqMem
try sacct -nX -P --delimiter=, --name=a-very-long-name -o jobid,state
try sacct -nX -j "$all" -S now-1hour -E now -s F,CD -o jobid
SACCT_FORMAT=jobname try sacct -X -j "$DONE" -b
try sacct -n -S now+1hour
try sacct -n -S now -E now-1hour
try sacct -j 9999 -b
try sacct -j nonsense
try sacct -o NoSuchField
wait
show waited*
