# Tasks that end while nothing watches them, as in a reboot.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load steering

store_has_grown() {
    (($(stat --format=%s "$CGSCHED_DIR/store.db-wal") > $1))
}

# Ends the daemon, the keeper and the tasks at once, and removes their cgroups or folders. Sets
# $went_down.
go_down() {
    local keeper trees
    keeper=$(cgsched info --json | jq .keeper_pid)
    trees=$(trees_folder)
    crash_daemon
    kill -STOP "$keeper"
    if [[ -e $trees/cgroup.kill ]]; then
        kill -KILL "$keeper"
        echo 1 >"$trees/cgroup.kill"
        went_down=$EPOCHREALTIME
        wait_until grep -qx 'populated 0' "$trees/cgroup.events"
        wait_until find "$trees" -depth -type d -delete
    else
        # shellcheck disable=SC2046 # a list of pids
        kill -KILL $(ps -o pid= --ppid "$keeper") "$keeper"
        went_down=$EPOCHREALTIME
        rm -r "$trees"
    fi
    wait_until is_gone "$keeper"
}

@test "a task that is lost in a reboot ran until it was last seen, and keeps what it had used" {
    gated
    started 1
    wait_until store_has_grown "$(stat --format=%s "$CGSCHED_DIR/store.db-wal")"
    go_down
    equal "$(outcome 1)" "failed lost"
    cgsched show --json 1 |
        jq -e --argjson down "$went_down" '.started_at < .ended_at and .ended_at < $down and .cpu_seconds > 0'
}

@test "the same holds for an earlier attempt, and for a call whose worker is lost" {
    cgsched actor start slow --restarts 0 --shell "read -r call; $BEGIN; $GATE"
    cgsched call --async slow question
    gated --cpus 0 --retries 1 --retry-delay 0
    started 1 3
    go_down
    release 3
    cgsched wait 3
    cgsched list --json --all | jq -e --argjson down "$went_down" \
        '[.[0], .[1], .[2].history[0]] | all(.reason == "lost" and .ended_at < $down)'
}
