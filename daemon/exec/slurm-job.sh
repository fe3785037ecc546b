#!/bin/sh
# The start of every batch script. slurm-script.c adds the folder, the ticket, cgsched_launch() and
# the call to cgsched_main. It is shell so that a node needs nothing of ours installed.
#
# It leaves records in the folder for slurm-sighting.c. Each is "TICKET KIND FIELDS" and a NUL:
#
#   in TICKET.start   start TIME JOB NODE, then perhaps: fail STEP PATH; term TIME
#   in TICKET.end     end TIME exit|signal NUMBER USER_TIME SYSTEM_TIME
#
# Its variables have a prefix, as it shares them with the task's environment.
cgsched_folder='' cgsched_ticket='' cgsched_caught='' cgsched_termed=''

cgsched_now() {
    command -p date +%s.%N
}

cgsched_record() {
    printf '%s\0' "$cgsched_ticket $2" >>"$cgsched_folder/$cgsched_ticket.$1"
}

# These are for cgsched_launch().

cgsched_fail() {
    cgsched_record start "fail $1 $2"
    exit "${3:-125}"
}

cgsched_enter() {
    CDPATH='' command cd -P -- "$1" || cgsched_fail folder "$1"
}

cgsched_open() {
    case $1 in
    0) command exec <"$2" ;;
    1) command exec >"$2" ;;
    2) command exec 2>"$2" ;;
    esac || cgsched_fail open "$2"
}

cgsched_try() {
    [ -e "$1" ] && cgsched_seen=1 && [ -x "$1" ] && [ ! -d "$1" ]
}

# Afterwards, 126 and 127 could as well be the program's own exit codes.
cgsched_find() {
    cgsched_seen='' cgsched_path=$2:
    case $1 in
    */* | '') cgsched_try "$1" && return ;;
    *) while [ -n "$cgsched_path" ]; do
        cgsched_entry=${cgsched_path%%:*} cgsched_path=${cgsched_path#*:}
        cgsched_try "${cgsched_entry:-.}/$1" && return
    done ;;
    esac
    [ -n "$cgsched_seen" ] || cgsched_fail find "$1" 127
    cgsched_fail run "$1" 126
}

# Signals come to the whole process group. A trap lets the shell live, and is not inherited.
cgsched_trap() {
    for cgsched_signal in HUP INT QUIT ILL TRAP ABRT BUS FPE USR1 SEGV USR2 PIPE ALRM TERM \
        XCPU XFSZ VTALRM PROF IO PWR SYS; do
        # shellcheck disable=SC2064
        trap "cgsched_caught=\"\$cgsched_caught $cgsched_signal \"" "$cgsched_signal"
    done
}

# The task is in the foreground, as a shell starts background commands with SIGINT ignored.
cgsched_run() {
    cgsched_trap
    case $cgsched_caught in
    *TERM*) exit ;;
    esac
    (cgsched_launch)
    echo "status $?"
    times
}

# Once Slurm has sent SIGTERM it passes on no other signal, so a file says when the grace is over.
cgsched_on_term() {
    cgsched_caught="$cgsched_caught TERM " cgsched_termed=1
    (
        # Opening the folder makes NFS look again.
        until true <"$cgsched_folder" && [ -e "$cgsched_folder/$cgsched_ticket.kill" ]; do
            command -p sleep 0.2
        done
        kill -s KILL 0
    ) &
    cgsched_record start "term $(cgsched_now)"
}

# A shell gives 128+N for signal N and for that exit code alike, but it remarks only on the signal.
cgsched_describe() {
    if [ "$1" -gt 128 ] && cgsched_signal=$(kill -l "$1"); then
        case $2$cgsched_caught in
        remarked* | *" $cgsched_signal "*) echo "signal $(($1 - 128))" && return ;;
        esac
    fi
    echo "exit $1"
}

cgsched_watch() {
    cgsched_trap
    trap cgsched_on_term TERM
    cgsched_status='' cgsched_remark='' cgsched_times=''
    # A signal makes `read` fail, as the end of its input does.
    while cgsched_before=$cgsched_caught && read -r cgsched_line ||
        [ "$cgsched_before" != "$cgsched_caught" ]; do
        case $cgsched_line in
        'status '*) cgsched_status=${cgsched_line#* } ;;
        [0-9]*m*s\ [0-9]*m*s) cgsched_times=$cgsched_line ;;
        ?*) cgsched_remark=remarked ;;
        esac
    done

    trap '' TERM
    [ -z "$cgsched_status" ] || cgsched_record end \
        "end $(cgsched_now) $(cgsched_describe "$cgsched_status" "$cgsched_remark") $cgsched_times"
    # For what the task left behind, where Slurm tracks processes by their parents.
    [ -z "$cgsched_termed" ] || kill -s KILL 0
    kill -s TERM 0
    exit "${cgsched_status:-125}"
}

# Whichever job makes the first file runs the task, so a second one for the ticket does no harm.
cgsched_main() {
    cgsched_trap
    umask 077
    (set -C && : >"$cgsched_folder/$cgsched_ticket.start") || exit 97
    cgsched_record start "start $(cgsched_now) $1 $SLURMD_NODENAME"
    cgsched_run 2>&1 | cgsched_watch
}
