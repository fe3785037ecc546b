#!/bin/sh
# All that the daemon does to Slurm and to the folder of records: VERB FOLDER [ARG...]. It runs as
# the tasks' owner, in a session of its own. Its variables have a prefix, as sbatch passes them on.
cgsched_verb=$1 cgsched_folder=$2
shift 2

# Prints the path of one of Slurm's commands. It passes over cgsched's own commands of the same names
# (see `cgsched slurm-path`), and links to them, as they would queue the job on this machine.
find_tool() (
    set -f
    IFS=:
    for cgsched_place in $PATH /usr/local/bin /usr/bin /bin; do
        cgsched_tool=${cgsched_place:-.}/$1
        if [ -f "$cgsched_tool" ] && [ -x "$cgsched_tool" ]; then
            case $(command -p readlink -f -- "$cgsched_tool") in
            */cgsched | */cgsched/slurm/"$1") ;;
            *) printf '%s\n' "$cgsched_tool" && exit ;;
            esac
        fi
    done
    exit 1
)

slurm() {
    if ! cgsched_tool=$(find_tool "$1"); then
        echo "$1 is not in the task's PATH: install Slurm's commands, or run it with --on local" >&2
        exit 127
    fi
    # They would wait a minute for it.
    if [ -n "$SLURM_CONF" ] && [ ! -e "$SLURM_CONF" ]; then
        printf 'SLURM_CONF is %s, which does not exist\n' "$SLURM_CONF" >&2
        exit 1
    fi
    shift
    "$cgsched_tool" "$@"
}

# Faced with a full queue, sbatch would try for minutes. A smaller array may fit at once.
stop_at_retry() {
    while read -r cgsched_line; do
        printf '%s\n' "$cgsched_line" >&2
        case $cgsched_line in
        *'and retrying'*) kill -s KILL 0 ;;
        esac
    done
}

# The lock tells a later daemon that an sbatch is still on its way.
submit() {
    (umask 077 && command -p mkdir -p "$cgsched_folder") || exit
    exec 8>&1 9<"$cgsched_folder"
    command -p flock --shared 9 2>/dev/null
    slurm sbatch "$@" 2>&1 >&8 | stop_at_retry
}

await_sbatch() {
    [ -d "$cgsched_folder" ] || return 0
    command -p flock --timeout 20 --conflict-exit-code 75 "$cgsched_folder" /bin/sh -c : 2>/dev/null
    [ $? = 75 ] || return 0
    echo 'an earlier sbatch has not returned' >&2
    exit 1
}

# The records come second, so that those of a job that has ended are whole.
query() {
    slurm squeue --noheader --all --array --states=all --user="$1" \
        '--Format=JobArrayID:|,State:|,exit_code:|,NodeList:|,Reason:|,Name:' || exit
    printf '\0'
    [ ! -e "$cgsched_folder" ] || command -p grep -rhaz '' "$cgsched_folder"
    [ $? -le 1 ]
}

# The input is a line for each ticket.
forget() {
    cd "$cgsched_folder" 2>/dev/null || return 0
    while read -r cgsched_ticket; do
        echo "$cgsched_ticket.end $cgsched_ticket.kill"
        echo "$cgsched_ticket.signal $cgsched_ticket.start"
    done | command -p xargs -r /bin/rm -f --
}

mark_for_kill() {
    while read -r cgsched_ticket; do
        true >"$cgsched_folder/$cgsched_ticket.kill"
    done 2>/dev/null
}

# Slurm cannot signal one process of a job. So the signal's number, which is the first argument, goes
# into a file, and scancel sends SIGURG to make job.sh read it.
signal_main() {
    while read -r cgsched_ticket; do
        echo "$1" >>"$cgsched_folder/$cgsched_ticket.signal" || exit
    done
    shift
    slurm scancel --full --signal=URG "$@"
}

# Only sbatch reads the first, and Slurm's other commands have to ask the same cluster.
[ -z "$SBATCH_CLUSTERS" ] || export SLURM_CLUSTERS="${SLURM_CLUSTERS:-$SBATCH_CLUSTERS}"

case $cgsched_verb in
submit) submit "$@" ;;
query) (forget) && query "$@" ;;
find) (forget) && await_sbatch && query "$@" ;;
forget) forget ;;
kill) mark_for_kill; slurm scancel "$@" ;;
signal-main) signal_main "$@" ;;
*) slurm "$cgsched_verb" "$@" ;;
esac
