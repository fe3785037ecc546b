# Each type of --dependency, when it is met and when it cannot be.
# shellcheck shell=bash disable=SC2016,SC2154

job GOOD -H --wrap 'echo good >>order'
job BADD -H --wrap 'exit 1'
job GONE -H --wrap true
job LONG -J staying -H --wrap "$STAY"
job MIXD -H --array=1-2 --wrap 'exit $((SLURM_ARRAY_TASK_ID - 1))'

ids=()
# after NAME DEPENDENCY [OPTION...]: a job that leaves a file if it runs.
after() {
    ids+=("$(sbatch --parsable --kill-on-invalid-dep=yes -o /dev/null -d "$2" "${@:3}" \
        --wrap "touch ran-$1\${SLURM_ARRAY_TASK_ID:-}; echo $1 >>order")")
}
for type in afterok afternotok afterany; do
    for job in GOOD BADD GONE MIXD; do
        after "$type-$job" "$type:${!job}"
    done
done
after bare "$BADD"
try sbatch -Q -d 0 -o /dev/null --wrap true
after both-ok "afterok:$GOOD:$BADD"
after both-not-ok "afternotok:$GOOD:$BADD"
after and "afterok:$GOOD,afternotok:$BADD"
after or "afterok:$BADD?afterok:$GOOD"
after neither "afterok:$BADD?afternotok:$GOOD"
after element "afterok:${MIXD}_1"
after corresponding "aftercorr:$MIXD" --array=1-2
after started "after:$LONG"
job ONLY -J staying -d singleton --wrap 'ls go >singleton'

find . -name 'ran-*'
scancel "$GONE"
scontrol release "$GOOD,$BADD,$LONG,$MIXD"
finish "${ids[@]}"
touch go
finish "$ONLY"
find . -name 'ran-*' | sort
grep -E '^(good|afterok-GOOD)$' order
show singleton
squeue -h -t all -j "${ids[1]}" -o %T
