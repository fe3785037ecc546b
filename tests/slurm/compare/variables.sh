# The SLURM_* variables that a job gets, and --export.
# shellcheck shell=bash disable=SC2016,SC2154

# Left out are those of a cluster's network and topology, and the defaults of its settings.
script dump.sh 'env | grep -E "^(SLURM|ENVIRONMENT|TMPDIR|MINE)" | sort |' \
    'grep -vE "^SLURM_(CONF|CLUSTER_NAME|WORKING_CLUSTER|TOPOLOGY|NODE_ALIASES|PRIO_PROCESS|TASK_PID|GET_USER_ENV|JOB_(QOS|ACCOUNT)=(normal|root)|MEM_PER_CPU=10$)"'
export MINE_A=a MINE_B='b b'
unset TMPDIR
job PLAI -o plain dump.sh
job SHAP -o shaped -J named -N1 -n2 -c3 --mem=300 -p other --open-mode=append dump.sh
job NODE -o per-node --ntasks-per-node=2 -N1 --mem-per-cpu=50 dump.sh
job NONE -o none-exported --export=NONE dump.sh
job SOME -o some-exported --export=MINE_A,MINE_C=c dump.sh
job MORE -o more-exported --export=ALL,MINE_C=c,MINE_D=d=d dump.sh
job QUOT -o quoted --export="ALL,MINE_A={\"k\":1},MINE_B='1,2','MINE_C=3,4'" dump.sh
job ARRY -o 'array%a' --array=2-10:4 --wrap 'env | grep ^SLURM_ARRAY | sort; [ $SLURM_ARRAY_TASK_ID != 10 ] || echo $SLURM_JOB_ID'
job LOGI -o home --export=NONE --wrap 'echo $HOME $USER; command -v ls'
finish "$PLAI" "$SHAP" "$NODE" "$NONE" "$SOME" "$MORE" "$QUOT" "$ARRY" "$LOGI"
show plain shaped per-node ./*-exported quoted array* home
