# A job's script, arguments, folder, input and output files.
# shellcheck shell=bash disable=SC2016,SC2154

BOTH='echo out; echo err >&2'
job DFLT --wrap "$BOTH"
job APRT -o out.txt -e err.txt --wrap "$BOTH"
job PTRN -J name -o 'p_%j_%J_%A_%a_%s_%t_%3t_%n_%x_%u_%%_%z_{%j}_%' --wrap "$BOTH"
job WIDE -o 'wide_%8j' --wrap "$BOTH"
job BACK -o 'back\%j' --wrap "$BOTH"
job ARRY --array=1,3 --wrap "$BOTH"
job PERC -J '50%j' -o 'percent_%x' --wrap "$BOTH"
job NULL -o /dev/null -e only-err --wrap "$BOTH"

echo old | tee appended >truncated
job APPE -o appended --open-mode=append --wrap "$BOTH"
job TRUN -o truncated --wrap "$BOTH"
job SHAR -o shared -e /dev/null --wrap 'echo first; echo by another writer >>shared; echo last'

mkdir inputs elsewhere
echo one >inputs/1 && echo two >inputs/2
job INPT --array=1-2 -i 'inputs/%a' -o 'read_%3a' --wrap cat
job NOIN -o no-input --wrap 'cat; echo nothing'
job CDIR -D elsewhere -o here --wrap 'pwd; echo $SLURM_SUBMIT_DIR'

script args.sh 'printf "[%s]" "$@"; echo'
job ARGS --array=7 -o 'args{}' args.sh 'a b' '' '{}' '{#}' '$HOME' --time=1 '%j'
script changed.sh 'echo as submitted'
job COPY --hold -o copied changed.sh
script changed.sh 'echo edited'
rm changed.sh args.sh
scontrol release "$COPY"
printf '#!/usr/bin/env -S awk -f\n#SBATCH -o awk\nBEGIN { print 6 * 7 }\n' | (job AWKS && finish "$AWKS")
(umask 027 && job MASK -o mask --wrap umask && finish "$MASK")

finish "$DFLT" "$APRT" "$PTRN" "$WIDE" "$BACK" "$ARRY" "$PERC" "$NULL" "$APPE" "$TRUN" "$SHAR" "$INPT" "$NOIN" "$CDIR" "$ARGS" "$COPY"
mv "wide_0000$WIDE" wide
mapfile -t files < <(find . -type f | sort)
show "${files[@]}"
