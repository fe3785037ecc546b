# #SBATCH lines, and their order of precedence with variables and flags.
# shellcheck shell=bash disable=SC2016,SC2154

FIELDS='%j|%l|%C|%k|%P'
# held ARG...: prints what a job asks for, and takes it back.
held() {
    local id
    id=$(sbatch --parsable --hold "$@")
    squeue -h -j "$id" -o "$FIELDS"
    scancel "$id"
}

script plain.sh '#SBATCH --job-name=from-script' '#SBATCH -t 10 -c2' '#SBATCH --comment script' true
held plain.sh
SBATCH_JOB_NAME=from-variable SBATCH_TIMELIMIT=20 held plain.sh
SBATCH_JOB_NAME=from-variable SBATCH_TIMELIMIT=20 held -J from-flag -p other plain.sh
held plain.sh -J an-argument
held <plain.sh
held /dev/stdin <plain.sh
held --job-n=shortened --cpus-per-t 3 plain.sh

script odd.sh '' '# a comment' '#SBATCH -J first' '   ' '#SBATCH -J "two words" # why' \
    $'#SBATCH\t--comment=\'it has # and "\'\t--time=5#minutes' '##SBATCH -c 4' '# SBATCH -c 5' \
    '  #SBATCH -c 6' '#sbatch -c 7' '#SBATCH' 'true' '#SBATCH -c 8'
held odd.sh
script escaped.sh '#SBATCH --comment=a\#b\"c -J x"y z"' true
held escaped.sh

echo names
mkdir folder && script folder/named.sh true
held folder/named.sh
held <folder/named.sh
held --wrap true
PATH=$PWD/folder:$PATH held named.sh

echo times
FIELDS=%l
for time in 1 90 0:01 1:30 100:00 1:02:03 25:00:00 2-3 1-2:03 1-02:03:04 0-0:5 0 UNLIMITED infinite; do
    held --time="$time" --wrap true
done

echo sizes
FIELDS=%m
for size in 100 1500 1024 1G 1g 1GB 1500mb 512M 2048K 1025K; do
    held --mem="$size" --wrap true
done

echo CPUs
FIELDS=%C
for flags in -n3 '-n2 -c3' --ntasks-per-node=4 '-N1 --tasks-per-node=2 -c2' '-N1-4 -n1' '-n4 -O -N1'; do
    # shellcheck disable=SC2086
    held $flags --wrap true
done

echo starts
for begin in 2035-05-01 2035-05-01T08:30 2035-05-01T08:30:15 05/01/35 tomorrow; do
    id=$(sbatch --parsable --begin="$begin" --wrap true)
    scontrol show job "$id" | grep -oE 'Reason=\S+|EligibleTime=\S+' | xargs
    scancel "$id"
done
