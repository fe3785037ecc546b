# The keeper, and what becomes of tasks when it dies, stalls or runs short.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers

# A task that records its runs in a file, and goes on once the file `go` is there.
GATED='echo ran >>ledger; until [ -e go ]; do sleep 0.1; done'

keeper_pid() {
    cgsched info --json | jq -r .keeper_pid
}

keeper_is_not() {
    local pid
    pid=$(keeper_pid)
    [[ $pid != "$1" && $pid != null ]]
}

message_has() {
    [[ $(field "$1" message) == *"$2"* ]]
}

# An orphan's status can be learnt since Linux 6.15.
orphan_ended_with() {
    if printf '%s\n' 6.15 "$(uname -r)" | sort --version-sort --check=quiet; then
        equal "$(outcome "$1") $(field "$1" exit_code)" "failed exit $2"
    else
        equal "$(outcome "$1")" "failed lost"
        contains "$(field "$1" message)" "the keeper died"
    fi
}

# other_keeper PROTOCOL ATTEMPTS: a stand-in keeper that speaks only the messages common to all releases.
other_keeper() {
    settings
    background python3 "$BATS_TEST_DIRNAME/other-keeper.py" "$CGSCHED_DIR/keeper" "$@"
    wait_for_file listening
}

@test "a task runs on when the keeper is killed, and its leftovers still die" {
    cgsched submit --shell "sleep 999 & echo \$! >leftover; $GATED; exit 7"
    wait_for_file ledger
    wait_for_state 1 running
    keeper=$(keeper_pid)
    kill -KILL "$keeper"
    wait_until keeper_is_not "$keeper"
    equal "$(cgsched run --cpus 0 echo still works)" "still works"
    state_is 1 running

    touch go
    run -1 cgsched wait 1
    orphan_ended_with 1 7
    is_gone "$(<leftover)"
    equal "$(<ledger)" ran
}

@test "tasks are found again, and can be cancelled, after both daemon and keeper were killed" {
    cgsched submit --cpus 0 --shell "$GATED; exit 7"
    cgsched submit --cpus 0 --shell 'echo $$ >pid; exec sleep 999'
    wait_for_file ledger
    wait_for_file pid
    keeper=$(keeper_pid)
    crash_daemon
    kill -KILL "$keeper"
    wait_until is_gone "$keeper"

    wait_for_state 2 running
    equal "$(field 2 pid)" "$(<pid)"
    cgsched cancel 2
    is_gone "$(<pid)"
    touch go
    run -1 cgsched wait 1
    orphan_ended_with 1 7
    equal "$(<ledger)" ran
}

@test "a start that a stalled keeper never read runs once under the next" {
    cgsched submit --cpus 0 sleep 999
    wait_for_state 1 running
    keeper=$(keeper_pid)
    kill -STOP "$keeper"
    cgsched submit --shell 'echo ran >>ledger'
    wait_until test -d "$(trees_folder)/2.1"
    kill -KILL "$keeper"
    cgsched wait 2
    equal "$(<ledger) $(field 2 attempt)" "ran 1"
}

# As systemd clears a scope whose keeper has died. The birth attribute (user.cgsched.birth),
# which shows that a task began, goes with the cgroup.
@test "a start whose cgroup was taken away may have run, so it is not made again" {
    local keeper cgroup
    keeper=$(keeper_pid)
    cgroup=$(trees_folder)/1.1
    kill -STOP "$keeper"
    cgsched submit -- true
    wait_until test -d "$cgroup"
    cgsched show 1 # the turn that made the cgroup is over
    rmdir "$cgroup" || rm -r "$cgroup"
    kill -KILL "$keeper"
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed lost"
}

@test "a keeper whose socket was deleted is replaced, and its tasks are kept" {
    cgsched submit sleep 999
    wait_for_state 1 running
    keeper=$(keeper_pid)
    pid=$(field 1 pid)
    cgsched stop
    rm "$CGSCHED_DIR/keeper"
    wait_for_state 1 running
    is_gone "$keeper"
    equal "$(field 1 pid)" "$pid"
}

@test "a daemon that one of its own tasks starts does not end with that task" {
    cgsched submit --shell "$GATED; cgsched info --json >info.json"
    wait_for_file ledger
    cgsched stop
    touch go
    wait_for_file info.json
    cgsched wait 1
    equal "$(daemon_pid)" "$(jq .pid info.json)"

    # Nobody is left outside it to remove the cgroup that such a daemon moved to.
    cgsched stop
    cgsched start
}

@test "halt ends the keeper and removes every cgroup" {
    cgsched run true
    cgsched info --json >info.json
    cgsched halt
    wait_until is_gone "$(jq .keeper_pid info.json)"
    wait_until test ! -e "$(jq -r .cgroup info.json)"
}

@test "cgroups that a task made for itself go with it" {
    needs_cgroups "the task makes some"
    cgsched submit --shell "$GATED"'; g=$(cat folder); mkdir -p $g/a/b; sleep 999 &
        echo $! >$g/a/b/cgroup.procs && echo $! >pid'
    wait_for_file ledger
    field 1 cgroup >folder
    touch go
    cgsched wait 1
    is_gone "$(<pid)"
    wait_until test ! -e "$(<folder)"
}

@test "a FIFO as output stalls only its task, which can be read or cancelled" {
    mkfifo read unread
    cgsched submit --cpus 0 --output read echo through
    cgsched submit --cpus 0 --output unread echo never
    equal "$(cgsched run echo others run)" "others run"
    cgsched cancel 2
    equal "$(outcome 2)" "cancelled cancel"
    equal "$(cat read)" through
    cgsched wait 1
}

@test "a keeper without descriptors delays starts, and loses none" {
    keeper=$(keeper_pid)
    prlimit --pid "$keeper" --nofile=5:
    cgsched submit --cpus 0 --array 1-20 --shell 'echo {} >>ledger'
    wait_until message_has 1 "Too many open files"
    cgsched cancel 20
    prlimit --pid "$keeper" --nofile=256:
    cgsched wait 1-19
    equal "$(sort -n ledger)" "$(seq 19)"
    equal "$(field 1 attempt) $(outcome 20)" "1 cancelled cancel"
}

@test "a daemon without descriptors loses no end and no start" {
    cgsched submit --shell "sleep 999 & $GATED; exit 7"
    cgsched submit --after-any 1 --shell 'echo next >>ledger'
    wait_for_file ledger
    wait_for_state 1 running
    pid=$(field 1 pid)
    daemon=$(daemon_pid)
    prlimit --pid "$daemon" --nofile=4:
    touch go
    wait_until test ! -e "/proc/$pid"
    prlimit --pid "$daemon" --nofile=256:
    cgsched wait 2
    equal "$(field 1 exit_code) $(xargs <ledger)" "7 ran next"
}

@test "more tasks run than there are descriptors, through a cancel and a keeper's death" {
    prlimit --nofile=96 cgsched start
    cgsched submit --cpus 0 --array 1-120 sleep 999
    wait_for_state 120 running
    keeper=$(keeper_pid)
    kill -KILL "$keeper"
    wait_until keeper_is_not "$keeper"
    equal "$(cgsched list --json --state running | jq length)" 120
    equal "$(cgsched cancel --json --all | jq 'map(select(.killed)) | length')" 120
}

@test "a keeper of another protocol that has tasks is left alone, and the error says what to do" {
    for case in "0 old" "2 new"; do
        other_keeper "${case% *}" 3
        run -125 cgsched submit true
        contains "$output" "too ${case#* } for this daemon"
        contains "$output" "cgschedd 9.9"
        is_alive "$!"
        kill "$!"
        rm listening
    done
}

@test "an idle keeper of another protocol is replaced" {
    other_keeper 2 0
    cgsched run true
    exit_code_is "$!" 0
}
