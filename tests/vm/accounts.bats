# shellcheck disable=SC2016 # the tasks' shells expand these
# Accounts that expire, are removed or renamed, or whose uid passes to someone else.

load helpers

setup() {
    useradd --create-home --uid 2000 dave
    start_service 'history-cache = 0' '[user.dave]' 'cpus = 1'
    as dave env TOKEN=hidden-value cgsched submit --shell 'echo $TOKEN | tee $CGSCHED_RESULT'
    as dave cgsched wait 1
    cgsched drain
    as dave cgsched submit --cwd / -- true
}

teardown() {
    show_journal
    remove_service
    for user in dave erin; do
        userdel "$user" 2>/dev/null || true
        groupdel "$user" 2>/dev/null || true
    done
    rm -rf /home/dave /home/erin
}

# waits_because TEXT: dave's second task says so, and a later task of alice's passes it.
waits_because() {
    cgsched undrain
    as alice cgsched run -- true
    [[ $(record alice 2 '"\(.state): \(.message)"') == "ready: $1" ]]
}

# journal_has TEXT: since the daemon started.
journal_has() {
    journalctl "_PID=$(systemctl show --value --property MainPID cgsched)" | grep -F "$1"
}

give_uid_to_erin() {
    userdel dave
    useradd --create-home --uid 2000 erin
}

erin_gets_nothing() {
    for command in 'fetch 1' 'logs 1' 'retry 1' 'submit true'; do
        # shellcheck disable=SC2086 # several words
        run -2 as erin cgsched $command
        grep "belong to the former account 'dave'" <<<"$output"
    done
    grep -rq hidden-value /var/lib/cgsched/data/former
    run as erin grep -rsl hidden-value /var/lib/cgsched/data/2000 /var/lib/cgsched/data/former/*
    same "$output" ""
}

@test "a removed account's tasks do not start, also after a restart, until it is back" {
    userdel dave
    until_true journal_has "the account 'dave' no longer exists"
    waits_because "the account 'dave' no longer exists"
    systemctl restart cgsched
    until_true journal_has "there is no user 'dave', so [user.dave] has no effect"
    waits_because "the account 'dave' no longer exists"

    useradd --uid 2000 dave
    cgsched wait --all-users --timeout 30s 2
    same "$(as dave cgsched logs 1)" hidden-value
}

@test "an expired account's tasks wait until it is extended" {
    chage --expiredate 2001-01-01 dave
    until_true journal_has "the account 'dave' has expired"
    waits_because "the account 'dave' has expired"
    same "$(as dave cgsched logs 1)" hidden-value
    chage --expiredate 2999-01-01 dave
    as dave cgsched wait --timeout 30s 2
}

@test "a new holder of a uid gets nothing, and is let in once the manual's commands have run" {
    as dave cgsched keep 1
    give_uid_to_erin
    until_true journal_has "uid 2000 is now 'erin'"
    erin_gets_nothing
    waits_because "uid 2000 is now 'erin', but its tasks belong to the former account 'dave'"

    follow_manual 'clean --owner' 's/1003/2000/'
    until_true as erin cgsched run -- true
    same "$(as erin cgsched list --all --json | jq -c '[.[] | select(.uid == 2000) | .id]')" "[4]"
    systemctl restart cgsched
    as erin cgsched submit -- echo mine
    same "$(as erin cgsched logs -f last)" mine
}

@test "the same holds if the uid passed on while no daemon ran, and all its tasks are archived" {
    as dave cgsched cancel 2
    systemctl stop cgsched.service
    give_uid_to_erin
    erin_gets_nothing
    cgsched clean --all-users 2
    systemctl restart cgsched
    cgsched undrain
    as alice cgsched run -- sleep 2 # outlasts a search for what dave has left
    erin_gets_nothing
}

@test "a renamed account keeps its tasks and files, also if its home moved too early" {
    systemctl stop cgsched.service
    usermod --login erin --home /home/erin --move-home dave
    groupmod --new-name erin dave
    erin_gets_nothing
    systemctl restart cgsched

    usermod --home /home/dave erin
    until_true journal_has "the tasks of uid 2000 may start again"
    usermod --home /home/erin erin
    systemctl restart cgsched
    cgsched undrain
    as erin cgsched wait --timeout 30s 2
    same "$(as erin cgsched logs 1)" hidden-value
}
