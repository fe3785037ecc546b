# srun inside a job: its ranks' variables and files, its exit codes, and what it refuses.
# shellcheck shell=bash disable=SC2016,SC2154

cat >steps <<'END'
#!/bin/bash
step() {
    echo "\$ srun $*"
    srun "$@" 2>err | sort
    echo "exit ${PIPESTATUS[0]}"
}
variables() {
    step "$@" -l sh -c 'env | grep -E "^SLURM_(STEP_?ID|STEP_NUM_.*|STEP_TASKS.*|PROCID|LOCALID|NODEID|GTIDS|NTASKS|NPROCS|NNODES|TASKS_PER_NODE|CPUS_ON_NODE|CPUS_PER_TASK|JOB_NAME|JOB_?ID|MEM_PER_NODE)="'
}
variables
variables -n 1 -J other
variables -n 3 -c 1

step -O -n 11 -l echo crowded
step -n 5 true
step -n 1 -c 5 true
step -N 2 true
step -n 1 --mem 900 true
step -n 1 --gpus 1 true
step

step -l sh -c 'printf "a\nb"; exit $((SLURM_PROCID + 3))'
sed -E 's/^.*(task [0-9])/\1/' err | sort
step sh -c '[ $SLURM_PROCID = 1 ] || kill $$; exit 200'
step sh -c '[ $SLURM_PROCID = 1 ] || kill $$; sleep 0.3; kill -KILL $$'
step -n 1 no-such-program
step -n 1 /etc/passwd
mkdir folder
printf '#!/bin/sh\necho in the folder\n' | tee folder/program >folder/uname
chmod +x folder/*
step -n 1 -D folder program
step -n 1 -D folder uname
step -K sh -c '[ $SLURM_PROCID = 1 ] || exit 4; exec sleep 999'

echo typed | step -l cat
echo typed | step -l -i 1 cat
echo typed | step -l -i none cat
both='echo out; echo err >&2'
step -l -o 'rank-%j-%n-%2t-%x' sh -c "$both"
step -l -o together sh -c "$both"
step -e errors sh -c "$both"
step -o 1 -l echo out
step -o none echo out
step -n 1 -o again echo first
step -n 1 -o again echo second
step -n 1 -o again --open-mode=append echo third

export COLOUR=red
step -n 1 -D / sh -c 'echo $COLOUR $PWD'
step -n 1 --export=ALL,SIZE=2 sh -c 'echo $COLOUR $SIZE'
step -n 1 --export=SIZE=2 /bin/sh -c 'echo ${COLOUR-unset} $SIZE'
printf '%s\n' "1 echo %t %o 'a  b'" '0 echo "c"' >programs
step --multi-prog programs last
for line in '2 echo beyond' '0 echo twice' nonsense; do
    printf '%s\n' '0-1 echo ran' "$line" >programs
    srun --multi-prog programs 2>err || echo "refused: $line"
done

srun sh -c 'touch busy; until [ -e free ]; do sleep 0.2; done' &
until [ -e busy ]; do sleep 0.2; done
step -n 1 --immediate true
step -n 1 --overlap echo beside
touch free
wait
END
job STEP -N 1 -n 2 -c 2 --mem 200 -o out steps
finish "$STEP"
show out rank-* again errors
sort together
