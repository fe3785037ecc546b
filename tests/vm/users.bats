# shellcheck disable=SC2016 # the tasks' shells expand these
# What the shared service's users can and cannot do to each other.

load helpers

setup() {
    start_service 'cpus = 2' 'admin-group = admins' '[user.carol]' 'cpus = 1' 'queued = 5'
}

teardown() {
    show_journal
    remove_service
    rm -rf /home/alice/* /home/bob/*
}

# refused USER ARGUMENT...
refused() {
    run -2 as "$1" cgsched "${@:2}"
}

@test "a task runs with the uid and groups of the connection" {
    same "$(as alice cgsched run -- id)" "$(as alice id)"
    same "$(as bob env USER=alice LOGNAME=alice cgsched run -- id)" "$(as bob id)"
    same "$(as alice sg lab 'cgsched run -- id -gn')" lab
    same "$(setpriv --reuid alice --regid alice --clear-groups env -C / cgsched run -- id -Gn)" alice
    run -1 as bob busctl --address unix:path=/run/cgsched/socket call org.cgsched.Scheduler1 \
        /org/cgsched/Scheduler1 org.cgsched.Scheduler1 Submit 'a{sv}' 2 argv s id uid u 0
}

@test "another user sees a task, and can neither change nor read it" {
    as alice env TOKEN=hidden-value cgsched submit --shell -- 'echo $TOKEN | tee $CGSCHED_RESULT'
    as alice cgsched wait 1
    as alice env TOKEN=hidden-value cgsched submit -- sleep 999
    until_true is_in_state bob 2 running

    same "$(as bob cgsched list --json 1-2 | jq -c '[.[].uid]')" "[1000,1000]"
    run -1 grep hidden-value <<<"$(as bob cgsched list --json 1-2 && as bob cgsched show 1)"
    for command in 'cancel 2' 'cancel --owner alice' 'logs 1' 'fetch 1' 'submit --input 1 true' \
        {'cancel 2','pause 2','signal -s KILL 2','set --priority 1 2'}' --all-users' \
        {'retry 1','clean 1','evict 1','fetch 1'}' --all-users'; do
        echo "$command"
        # shellcheck disable=SC2086 # several words
        refused bob $command
        grep -E "another user|other users|administrator|admin group" <<<"$output"
    done
    as bob cgsched cancel --all
    same "$(record alice 2 .state) $(as alice cgsched fetch 1)" "running hidden-value"

    grep -rq hidden-value /var/lib/cgsched
    run as bob grep -rsl hidden-value /var/lib/cgsched /run/cgsched
    same "$output" ""
}

@test "only root and the admin group steer others' tasks and the scheduler" {
    as alice cgsched submit --array 1-2 --shell -- 'echo mine; exec sleep 999'
    for command in drain undrain stop halt 'start --cpus 9'; do
        # shellcheck disable=SC2086 # several words
        refused alice $command
    done
    has_log() { [[ $(as "$1" cgsched logs "$2") == mine ]]; }
    until_true has_log carol 1
    as carol cgsched drain
    as carol cgsched cancel --all-users 1
    cgsched cancel --owner alice
    same "$(record alice 1 .state) $(record alice 2 .state)" "cancelled cancelled"
    as carol cgsched halt
}

@test "a task cannot change its cgroup or leave it" {
    run -0 as alice cgsched run --mem 64M --shell -- '
        own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
        cat "$own/memory.max"
        find "$own/../.." -writable'
    same "$output" 67108864
}

@test "files that a user names are opened as that user" {
    as alice cgsched submit --output /home/alice/out -- echo fine
    as alice cgsched wait 1
    same "$(stat -c %U /home/alice/out)" alice

    install -d -o alice -m 700 /home/alice/private
    echo secret >/home/alice/private/file
    as bob cgsched submit --output /home/alice/out -- echo overwritten
    as bob cgsched submit --cwd /home/alice/private -- cat file
    as bob cgsched submit --shell -- 'ln -sf /home/alice/private/file "$CGSCHED_RESULT"'
    run -1 as bob cgsched wait 2-4
    same "$(record bob 2 .reason) $(record bob 3 .reason) $(</home/alice/out)" "start start fine"
    run as bob cgsched fetch 4
    run -1 grep secret <<<"$output"
    same "$(stat -c '%U %a' /home/alice/private/file)" "root 644"
}

@test "one user's 100,000 tasks do not starve another's one" {
    as alice cgsched submit --priority 100 --array 1-100000 -- sleep 1
    as bob cgsched submit --cpus 2 -- true
    as bob cgsched wait --timeout 1m last
}

@test "a user's caps hold" {
    refused carol submit --cpus 2 -- true
    refused carol submit --array 1-9 -- true
    as carol cgsched submit --array 1-2 -- sleep 999
    as alice cgsched run -- true
    until_true is_in_state carol 1 running
    second=$(record carol 2 '"\(.state): \(.message)"')
    same "${second%% of *}" "ready: its owner is at their cap"
}

@test "exec enters only one's own task, as that user and within its limits" {
    as alice cgsched alloc --cpus 1 --mem 40M --pids 12
    same "$(as alice cgsched exec 1 id)" "$(as alice id)"
    same "$(as alice cgsched exec 1 sh -c 'cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); pwd; cat memory.max')" \
        "$(record alice 1 .cgroup)"$'\n'41943040
    for user in bob carol; do
        run -125 as "$user" cgsched exec 1 touch /tmp/entered
        grep 'another user' <<<"$output"
        run -1 as "$user" cgsched srun --jobid 1 touch /tmp/entered
        grep 'another user' <<<"$output"
    done
    run -125 cgsched exec 1 touch /tmp/entered
    [[ ! -e /tmp/entered ]]

    run as alice cgsched exec 1 sh -c 'for i in $(seq 20); do sleep 999 >/dev/null 2>&1 & done'
    grep -i 'cannot fork' <<<"$output"
    as alice cgsched cancel 1

    as alice cgsched alloc --mem 40M
    run -137 as alice cgsched exec 2 tail /dev/zero
    run -1 as alice cgsched wait 2
    same "$(record alice 2 .reason)" oom
    run -137 as alice cgsched srun --mem 40M tail /dev/zero
    grep 'memory limit' <<<"$output"
}
