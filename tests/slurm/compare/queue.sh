# squeue's formats and filters, and arrays that are partly pending.
# shellcheck shell=bash disable=SC2016,SC2154

job HELD -H -J a-long-job-name -t 90 --mem=1G -c2 --comment 'a b' --wrap true
job LATE -J late --begin=now+1day -t 1-2 -p other --mem=10 --wrap true
job ARRY -J array --array=0-4,7%2 -t 5 --mem=10 --wrap "$STAY"
job STEP -J stepped -H --array=0-20:2 --mem=10 --wrap true
job DEPS -J dependent -d "afterok:$HELD" --mem=10 --wrap true
all=$HELD,$LATE,$ARRY,$STEP,$DEPS
wait_until queue_says "$ARRY,$LATE,$DEPS" %r 'BeginTime Dependency JobArrayTaskLimit None'

try squeue -j "$all" -t PD -S i
squeue -l -j "$HELD,$LATE" | tail -n +2
try squeue -j "$all" -S t,i -o '%i|%F|%K|%j|%P|%u|%U|%g|%t|%T|%r|%R|%l|%C|%D|%m|%k|%N|%B|%Z|%y'
try squeue -j "$ARRY" -r -h -S i -o '%i %t'
try squeue --noheader --format='%i %t' --job "${ARRY}_1,${ARRY}_7" -r -S i
try squeue -j "$HELD" -o 'id=%.6i, name=%4j; %10T|%.3D'
try squeue -j "$HELD" -O 'JobID:8,Name:.6|,State,TimeLimit:,NumCPUs:|,NumTasks:|,cpus-per-task:|,StdOut:'
try squeue -h -n late,dependent -S -j -o %j
try squeue -h -j "$all" -p other -o %j
try squeue -h -j "${STEP}_4" -o %i
try squeue -h -j "$all" --me --states=R,S,CG,RS,SI,SO,ST -S i -o %i
try squeue -h -j "$all" -u nobody
SQUEUE_FORMAT='%j %T' try squeue -j "$HELD"
try squeue -h -j "$HELD" -M all -o %i
try_all squeue -j 9999
try squeue -j 9998,9999
try squeue -j nonsense
try squeue -t NONSENSE

try scancel "${ARRY}_[3-4]" "${STEP}_0"
try squeue -h -j "$ARRY,$STEP" -t PD -S i -o %i
try scancel -n array -t PENDING
try squeue -h -j "$ARRY" -S i -o '%i %t'
try scancel "$all"
finish "$all"
try scancel "$HELD" 9999
try_all scancel -s USR1 9999
try scancel
try scancel nonsense
