# shellcheck disable=SC2016 # the tasks' shells expand these
# The shared service under systemd.

load helpers

BUS=(org.cgsched.Scheduler1 /org/cgsched/Scheduler1 org.cgsched.Scheduler1)

teardown() {
    show_journal
    remove_service
    rm -rf /run/systemd/system/cgsched*.d /home/alice/*
}

# override UNIT LINE...: until the end of the test.
override() {
    mkdir -p "/run/systemd/system/$1.d"
    printf '%s\n' '[Service]' "${@:2}" >"/run/systemd/system/$1.d/test.conf"
    systemctl daemon-reload
}

property() {
    systemctl show --value --property "$2" "$1"
}

# A task of alice's that exits with the code that is written to the file NAME.
submit_until() {
    as alice cgsched submit --cpus 0 --shell -- \
        "until [ -s $1 ]; do sleep 0.2; done; exit \$(cat $1)"
}

@test "systemd-analyze verify finds nothing in the units" {
    run -0 systemd-analyze verify --man=no /usr/local/lib/systemd/system/cgsched*
    same "$output" ""
    run -0 logged_in alice 'systemd-analyze --user verify --man=no /usr/local/lib/systemd/user/cgsched*'
    same "$output" ""
}

@test "the socket starts the service, also after 'stop' and 'halt'" {
    systemctl start cgsched.socket
    same "$(as alice cgsched run -- id -un)" alice
    same "$(as alice cgsched info --json | jq .pid)" "$(property cgsched MainPID)"
    for end in stop halt; do
        cgsched "$end"
        same "$(as alice cgsched run -- echo again)" again
    done
    same "$(property cgsched NRestarts) $(property cgsched Result)" "0 success"
}

@test "a restart leaves tasks running and keeps their exit codes" {
    start_service
    submit_until first
    submit_until second
    until_true is_in_state alice 2 running
    before=$(record alice 1 .pid) ended=$(record alice 2 .pid)

    systemctl restart cgsched
    same "$(record alice 1 '"\(.state) \(.pid)"')" "running $before"

    systemctl stop cgsched.socket cgsched.service
    echo 42 >/home/alice/second
    until_true test ! -e "/proc/$ended"
    systemctl start cgsched
    echo 7 >/home/alice/first
    run -1 as alice cgsched wait 1-2
    same "$(record alice 1 .exit_code) $(record alice 2 .exit_code)" "7 42"
}

@test "the watchdog spares an idle daemon and replaces a hung one" {
    override cgsched.service WatchdogSec=4
    start_service
    submit_until code
    fed=$(property cgsched WatchdogTimestampMonotonic)
    was_fed() { (($(property cgsched WatchdogTimestampMonotonic) > fed + 4000000)); }
    until_true was_fed
    same "$(property cgsched NRestarts)" 0

    kill -STOP "$(property cgsched MainPID)"
    restarted() { [[ $(property cgsched NRestarts) == 1 ]]; }
    until_true restarted
    echo 0 >/home/alice/code
    as alice cgsched wait 1
}

@test "an OOM kill in a task stops neither unit" {
    start_service
    submit_until code
    pids="$(property cgsched MainPID) $(property cgsched-keeper MainPID)"
    run as alice cgsched run --mem 20M -- tail /dev/zero
    same "$(record alice 2 .reason)" oom
    same "$(property cgsched MainPID) $(property cgsched-keeper MainPID)" "$pids"
    same "$(record alice 1 .state)" running
}

@test "tasks run on when the keeper is killed, and new ones start" {
    start_service
    submit_until code
    until_true is_in_state alice 1 running
    task=$(record alice 1 .pid)
    kill -KILL "$(property cgsched-keeper MainPID)"
    same "$(as alice cgsched run --retries 1 -- echo new)" new
    kill -0 "$task"
    as alice cgsched cancel 1
    until_true test ! -e "/proc/$task"
}

@test "tasks inherit neither the daemon's sandbox nor the units' environment" {
    override cgsched.service NoNewPrivileges=yes PrivateTmp=yes Environment=OF_THE_DAEMON=1
    override cgsched-keeper.service Environment=OF_THE_KEEPER=1
    start_service
    same "$(as alice cgsched run -- env | grep -v ^CGSCHED_ | sort)" "$(as alice env | sort)"

    probe='grep -E "^(NoNewPrivs|Seccomp|Cap...|SigBlk|SigIgn|Umask):" /proc/self/status
        readlink /proc/self/ns/mnt; cat /proc/self/oom_score_adj; ulimit -n'
    same "$(as alice cgsched run --mem 64M -- sh -c "$probe")" \
        "$(as alice env --default-signal sh -c "$probe")"
}

@test "busctl on the system bus starts the service, with plain strings" {
    run -0 as alice busctl call "${BUS[@]}" Submit 'a{sv}' 3 \
        argv s 'id -un; id -Gn' shell b true mem s 64M
    same "$output" 'a{sv} 1 "ids" a(tt) 1 1 1'
    as alice busctl call "${BUS[@]}" Wait 'a{sv}' 1 ids s last
    same "$(as alice cgsched logs 1)" $'alice\nalice lab'

    as alice cgsched submit --hold -- true
    run -1 as bob busctl call "${BUS[@]}" Cancel 'a{sv}' 2 ids s 2 all-users b true
    run -1 as bob busctl call "${BUS[@]}" Halt 'a{sv}' 0
    same "$(record alice 2 .state)" paused
}

@test "Python on the system bus submits, hears the signal and reads the log" {
    start_service
    same "$(as bob python3 /src/tests/vm/bus-client.py system)" bob
}

@test "a fault in the settings stops the service, and the journal says where" {
    run -1 start_service 'stirct = yes'
    said() { journalctl --unit cgsched | grep "cgsched.conf:1: .*did you mean 'strict'"; }
    until_true said
}

@test "after a typo and a restart, users are told why the service is down, and tasks run on" {
    start_service
    submit_until code
    until_true is_in_state alice 1 running
    task=$(record alice 1 .pid)
    echo 'stirct = yes' >/etc/cgsched/cgsched.conf
    run -1 systemctl restart cgsched

    cause="the shared scheduler is down: /etc/cgsched/cgsched.conf:1: unknown key 'stirct'"
    for _ in 'while systemd tries again' 'once it has given up'; do
        run -125 as bob cgsched run -- true
        grep -F "$cause" <<<"$output"
        until_true test ! -e /run/cgsched/socket
    done
    run -1 as bob cgsched doctor
    grep -F "$cause" <<<"$output"
    grep "^failed *settings */etc/cgsched/cgsched.conf:1" <<<"$output"
    run -1 pgrep --euid bob cgschedd
    kill -0 "$task"

    echo 'strict = yes' >/etc/cgsched/cgsched.conf
    until_true systemctl restart cgsched
    echo 0 >/home/alice/code
    as alice cgsched wait 1
    as bob cgsched doctor
}

@test "while an enabled service is stopped, nobody gets a private scheduler unasked" {
    systemctl enable cgsched
    run as bob cgsched run -- true
    systemctl disable cgsched
    same "$status ${lines[0]}" "125 cgsched: the shared scheduler is not running"
    run -1 pgrep --euid bob cgschedd
}

@test "doctor tells any user that 'start' overrides the settings" {
    start_service 'cpus = 12'
    cgsched start --cpus 4
    as bob cgsched doctor | grep "^warning *pool *cpus is 4, .* overrides 'cpus = 12'"
}

@test "systemctl reload applies the settings, and keeps the old ones if the new are bad" {
    start_service 'cpus = 2'
    daemon=$(property cgsched MainPID)
    cpus() { as bob cgsched resources --json | jq .cpus.total; }
    echo 'cpus = 5' >/etc/cgsched/cgsched.conf
    systemctl reload cgsched
    same "$(cpus)" 5

    printf '%s\n' 'cpus = 7' 'stirct = yes' >/etc/cgsched/cgsched.conf
    run -1 systemctl reload cgsched
    same "$(cpus) $(property cgsched MainPID)" "5 $daemon"
    logged() { journalctl --boot | grep "cgsched.conf:2: unknown key 'stirct'"; }
    until_true logged
}
