#!/bin/sh
# The start of every batch script. script.c adds linger.sh, the folder, the ticket,
# cgsched_launch() and the call to cgsched_main. It is shell so that a node needs nothing of ours
# installed.
#
# It leaves records in the folder for job-status.c. Each is "TICKET KIND FIELDS" and a NUL:
#
#   in TICKET.start   start TIME JOB NODE, and perhaps: fail STEP PATH; term TIME
#   in TICKET.end     perhaps: killed NAMES; then: end TIME exit|signal NUMBER USER_TIME SYSTEM_TIME
#
# Its variables have a prefix, as it shares them with the task's environment.
cgsched_folder='' cgsched_ticket='' cgsched_caught='' cgsched_killed='' cgsched_poller=''
cgsched_pid='' cgsched_n_forwarded=0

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

# cgsched_open STREAM PATH. `echo >/dev/stderr` empties the file, and only appending then avoids a
# hole of NULs. But programs that write archives seek in stdout, so a file of its own is not
# appended to.
cgsched_open() {
    case $1:$2 in
    stdin:*) ;;
    *:?*/*) [ -d "${2%/*}" ] || command -p mkdir -p -- "${2%/*}" ;;
    esac
    case $1 in
    stdin) command exec <"$2" ;;
    stdout) command exec >"$2" ;;
    stdout-log) true >"$2" && command exec >>"$2" ;;
    stderr) command exec 2>"$2" && command exec 2>>"$2" ;;
    esac || cgsched_fail open "$2"
    # shellcheck disable=SC3013 # dash, bash and busybox have -ef
    if [ "$1" = stderr ] && [ "$2" -ef /proc/self/fd/1 ]; then
        exec >&2
    fi
}

# Makes stdin a nameless file that holds what cgsched_input() prints.
cgsched_open_input() {
    cgsched_file=$(command -p mktemp) && cgsched_input >"$cgsched_file" &&
        command exec <"$cgsched_file"
    cgsched_opened=$?
    command -p rm -f -- "$cgsched_file"
    [ "$cgsched_opened" = 0 ] || cgsched_fail stdin "${TMPDIR:-/tmp}"
}

# Prints what nice(1) has to add for a niceness of at least $1.
cgsched_nice_step() {
    cgsched_step=$(($1 - $(command -p nice)))
    echo $((cgsched_step > 0 ? cgsched_step : 0))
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
cgsched_signals='HUP INT QUIT ILL TRAP ABRT BUS FPE USR1 SEGV USR2 PIPE ALRM TERM CONT URG XCPU XFSZ
    VTALRM PROF IO PWR SYS 16 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56
    57 58 59 60 61 62 63 64'

cgsched_trap() {
    for cgsched_signal in $cgsched_signals; do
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
    (
        read -r cgsched_stat </proc/self/stat
        echo "pid ${cgsched_stat%% *}"
        exec >/dev/null 2>&1
        cgsched_launch
    )
    echo "status $?"
    times
}

# Once Slurm has sent SIGTERM it passes on no other signal, so a file says when the grace is over.
cgsched_on_term() {
    cgsched_caught="$cgsched_caught TERM "
    [ -z "$cgsched_poller" ] || return 0
    cgsched_start_grace
    (
        # shellcheck disable=SC2086
        trap '' $cgsched_signals
        # Opening the folder makes NFS look again.
        until true <"$cgsched_folder" && [ -e "$cgsched_folder/$cgsched_ticket.kill" ]; do
            command -p sleep 0.2
        done
        cgsched_kill_leftovers
        kill -s KILL 0
    ) &
    cgsched_poller=$!
    cgsched_record start "term $(cgsched_now)"
}

# Sends the main process the signals that signal_main() of client.sh has added to its file.
# One that is there twice, because scancel had to be tried again, is sent once.
cgsched_on_urg() {
    cgsched_caught="$cgsched_caught URG " cgsched_n_read=0 cgsched_sent=''
    [ -n "$cgsched_pid" ] && true <"$cgsched_folder" || return 0
    while read -r cgsched_number; do
        [ $((cgsched_n_read += 1)) -gt "$cgsched_n_forwarded" ] || continue
        cgsched_n_forwarded=$cgsched_n_read
        case $cgsched_sent in
        *" $cgsched_number "*) continue ;;
        esac
        cgsched_sent="$cgsched_sent $cgsched_number "
        cgsched_caught="$cgsched_caught $cgsched_number "
        kill "-$cgsched_number" "$cgsched_pid"
    done <"$cgsched_folder/$cgsched_ticket.signal"
}

# A shell gives 128+N for signal N and for that exit code alike, but it remarks only on the signal.
cgsched_describe() {
    if [ "$1" -gt 128 ] && cgsched_signal=$(kill -l "$1"); then
        case $2$cgsched_caught in
        remarked* | *" $cgsched_signal "* | *" $(($1 - 128)) "*)
            echo "signal $(($1 - 128))" && return
            ;;
        esac
    fi
    echo "exit $1"
}

# To end a job, Slurm sends SIGCONT to all its processes and then SIGTERM to one after another. The
# main process may end on its SIGTERM before ours has come. Ours has to be in the records, as that
# process may exit 0, and it gives the leftovers their grace time.
cgsched_await_term() {
    case $cgsched_caught in
    *TERM*) ;;
    *CONT*) command -p sleep 1 ;;
    esac
    [ -z "$cgsched_grace_until" ] || cgsched_linger
}

# The start is recorded here, as cgsched sends signals from then on: by now all traps are set, and
# the main process exists.
cgsched_watch() {
    cgsched_trap
    trap cgsched_on_term TERM
    trap cgsched_on_urg URG
    cgsched_status='' cgsched_remark='' cgsched_times=''
    # A signal makes `read` fail, as the end of its input does.
    while cgsched_before=$cgsched_caught && read -r cgsched_line ||
        [ "$cgsched_before" != "$cgsched_caught" ]; do
        case $cgsched_line in
        'pid '*)
            cgsched_pid=${cgsched_line#* }
            cgsched_record start "start $cgsched_start"
            ;;
        'status '*) cgsched_status=${cgsched_line#* } cgsched_pid='' ;;
        [0-9]*m*s\ [0-9]*m*s) cgsched_times=$cgsched_line ;;
        ?*) cgsched_remark=remarked ;;
        esac
    done

    cgsched_linger
    cgsched_await_term
    # shellcheck disable=SC2086
    trap '' $cgsched_signals
    cgsched_kill_leftovers
    [ -z "$cgsched_killed" ] || cgsched_record end "killed $cgsched_killed"
    [ -z "$cgsched_status" ] || cgsched_record end \
        "end $(cgsched_now) $(cgsched_describe "$cgsched_status" "$cgsched_remark") $cgsched_times"
    [ -z "$cgsched_poller" ] || kill -s KILL "$cgsched_poller"
    exit "${cgsched_status:-125}"
}

# Whichever job makes the first file runs the task, so a second one for the ticket does no harm.
cgsched_main() {
    cgsched_trap
    umask 077
    (set -C && : >"$cgsched_folder/$cgsched_ticket.start") || exit 97
    cgsched_start="$(cgsched_now) $1 $SLURMD_NODENAME"
    cgsched_run 2>&1 | cgsched_watch
}
