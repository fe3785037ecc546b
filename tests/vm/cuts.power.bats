# Power cuts under load. A line reaches $WITNESS only once the scheduler has acknowledged it.

load helpers

teardown() {
    show_journal
}

# load_until_the_cut: clients that submit, cancel and seal results, in a unit that outlives the test.
load_until_the_cut() {
    cat >/run/load <<'END'
while :; do
    id=$(cgsched submit --hold --name "$1" -- true) && echo "held $id ." >&3
    id=$(cgsched submit --hold -- true) && cgsched cancel "$id" >/dev/null && echo "cancelled $id ." >&3
    id=$(cgsched submit --group results --shell -- 'seq 40000 >"$CGSCHED_RESULT"') && echo "queued $id ." >&3
    echo >>"/run/rounds-$1"
done
END
    for client in "$1-a" "$1-b"; do
        systemd-run --quiet --setenv=PATH sh -c "sh /run/load $client 3>$WITNESS"
    done
    until_true has_lines "/run/rounds-$1-a" 10
}

has_lines() {
    [[ -e $1 ]] && (($(wc -l <"$1") >= $2))
}

# witnessed KIND: its ids. A line without its full stop was cut short.
witnessed() {
    awk -v kind="$1" '$1 == kind && $3 == "." { print $2 }' "$WITNESSED" | sort -n
}

# ids_in FILTER...
ids_in() {
    cgsched list --json "$@" | jq '.[].id'
}

# all_among KIND FILTER...: each id that was witnessed as that kind is selected.
all_among() {
    (($(witnessed "$1" | wc -l) >= 10))
    same "$(witnessed "$1" | grep -vxFf <(ids_in "${@:2}"))" ""
}

all_is_there() {
    all_among held --state paused
    all_among cancelled --state cancelled
    all_among queued --group results
    run cgsched wait --group results
    same "$(cgsched list --json --group results | jq -c 'map(.reason) - ["exit", "lost"]')" '[]'
    for id in $(ids_in --group results --state 'done'); do
        cgsched fetch "$id" | cmp - <(seq 40000)
    done
}

@test "boot 1: tasks run, and clients are busy" {
    systemctl enable cgsched.service
    start_service
    sync
    cgsched submit --cpus 0 -- sleep 999
    cgsched submit --cpus 0 --retries 1 --shell -- "[ \$CGSCHED_ATTEMPT = 2 ] || sleep 999"
    cgsched submit --after 1 -- true
    until_true is_in_state alice 1 running
    until_true is_in_state alice 2 running
    load_until_the_cut first
}

@test "boot 2: what ran is lost, or retried by its policy" {
    run -1 cgsched wait 1-3
    same "$(cgsched list --json 1-3 | jq -c 'map([.reason, .attempt])')" \
        '[["lost",1],["exit",2],["dependency",1]]'
}

@test "boot 2: all that was acknowledged is there, and each result is whole" {
    all_is_there
}

@test "boot 2: the daemon is killed and the next one is busy" {
    systemctl disable cgsched.service
    sync
    id=$(cgsched submit --cpus 0 --name old -- sleep 999)
    until_true is_in_state alice "$id" running
    echo "old $(cgsched show --json "$id" | jq .pid) ." >"$WITNESS"
    load_until_the_cut second
    systemctl kill --signal KILL cgsched.service
    until_true has_lines /run/rounds-second-a 14
}

@test "boot 3: a process that now has a task's old pid is not taken for it" {
    run ! systemctl is-active cgsched.service
    local pid
    pid=$(witnessed old)
    echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid
    sleep 999 3>&- &
    same $! "$pid"
    start_service
    cgsched cancel --force --name old
    same "$(cgsched list --json --name old | jq -r '.[0].reason')" lost
    kill "$pid"
}

@test "boot 3: again all that was acknowledged is there" {
    all_is_there
}
