# shellcheck shell=sh
# The part of every batch script that deals with leftovers: processes that outlive the task's main
# one. job.sh calls it, and script.c sets the first three variables.
cgsched_linger_time=0 # in hundredths of a second
cgsched_grace_time=0  # likewise
cgsched_result=''     # the task's $CGSCHED_RESULT
cgsched_caught='' cgsched_poller='' cgsched_grace_until='' cgsched_newline='
'

# Prints /proc/PID/FILE for each process that is in the batch script's process group, or has the
# task's environment. Both variables must match, as a job or task that it submitted inherits one.
cgsched_list_processes() {
    export LC_ALL=C
    command -p grep -lsE "\) . [0-9]+ $$ " /proc/[0-9]*/stat
    cgsched_files=$(command -p grep -lszxF "SLURM_JOB_ID=$SLURM_JOB_ID" /proc/[0-9]*/environ)
    # shellcheck disable=SC2086
    command -p grep -lszxF -e "CGSCHED_RESULT=$cgsched_result" /dev/null $cgsched_files
}

# Only the first few are named, each once.
cgsched_add_name() {
    case $cgsched_newline$cgsched_names in
    *"$cgsched_newline$1$cgsched_newline"*) ;;
    *) [ ${#cgsched_names} -gt 100 ] || cgsched_names=$cgsched_names$1$cgsched_newline ;;
    esac
}

# Sets cgsched_leftovers to their pids, and cgsched_names to a line for each name.
cgsched_find_leftovers() {
    cgsched_leftovers='' cgsched_names=''
    read -r cgsched_self cgsched_rest </proc/self/stat
    for cgsched_file in $(cgsched_list_processes); do
        cgsched_stat=''
        # "PID (NAME) STATE PARENT ...", where NAME may hold anything, newlines too.
        while read -r cgsched_rest; do
            cgsched_stat=$cgsched_stat$cgsched_rest
        done <"${cgsched_file%/*}/stat"
        [ -n "$cgsched_stat" ] || continue
        cgsched_process=${cgsched_stat%% *} cgsched_name=${cgsched_stat#*\(}
        # shellcheck disable=SC2086
        set -- ${cgsched_stat##*\)}
        # A zombie still runs if it has other threads. The 18th field after the name counts them.
        [ "$1 ${18}" != 'Z 1' ] || continue
        case " $$ $cgsched_self $cgsched_poller $cgsched_leftovers " in
        *" $cgsched_process "*) continue ;;
        esac
        case " $$ $cgsched_poller " in
        *" $2 "*) continue ;;
        esac
        cgsched_leftovers="$cgsched_leftovers $cgsched_process"
        cgsched_add_name "${cgsched_name%\)*}"
    done
}

# Sets cgsched_clock, in hundredths of a second.
cgsched_read_clock() {
    read -r cgsched_clock cgsched_rest </proc/uptime
    cgsched_clock=$((${cgsched_clock%.*} * 100 + 1${cgsched_clock#*.} - 100))
}

# A shell dies of SIGTERM at once, but the program that it ran may be saving its work.
cgsched_start_grace() {
    cgsched_read_clock
    cgsched_grace_until=$((cgsched_clock + cgsched_grace_time))
}

# Waits until there are no leftovers, or until the linger time is over; after SIGTERM, the grace.
cgsched_linger() {
    cgsched_read_clock
    cgsched_deadline=$((cgsched_clock + cgsched_linger_time)) cgsched_n_looks=0 cgsched_n_empty=0
    while [ "$cgsched_clock" -lt "${cgsched_grace_until:-$cgsched_deadline}" ]; do
        cgsched_before=$cgsched_caught
        cgsched_find_leftovers
        if [ -n "$cgsched_leftovers" ] || [ "$cgsched_before" != "$cgsched_caught" ]; then
            cgsched_n_empty=0
            command -p sleep "0.$(((cgsched_n_looks += 1) < 20 ? 1 : 5))"
        elif [ $((cgsched_n_empty += 1)) = 2 ]; then
            # One look misses a process that forks and exits meanwhile.
            return
        fi
        cgsched_read_clock
    done
}

# Sets cgsched_killed to the names. Later rounds are for children that were forked meanwhile.
cgsched_kill_leftovers() {
    for _ in 1 2 3 4 5; do
        cgsched_find_leftovers
        [ -n "$cgsched_leftovers" ] || return 0
        cgsched_killed=${cgsched_killed:-$cgsched_names}
        # shellcheck disable=SC2086
        kill -s KILL $cgsched_leftovers
    done
}
