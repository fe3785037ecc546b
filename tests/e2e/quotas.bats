#!/usr/bin/env bats
# What one user may make a shared scheduler hold, and that the others do not notice.
# shellcheck disable=SC2016,SC2154

load helpers
load steering
load users

# share SETTING...: replaces that of users.bash with a scheduler that may open only 512 files.
share() {
    ((EUID == 0)) || skip "a shared scheduler takes root"
    PUBLIC=$(mktemp -d /tmp/cgsched-test.XXXXXX)
    chmod 1777 "$PUBLIC"
    cp "$(command -v cgsched)" "$BATS_TEST_DIRNAME/greedy-client.py" "$PUBLIC"
    cd "$PUBLIC" || return
    CGSCHED_DIR=$PUBLIC/scheduler
    settings 'cpus = 4' "$@"
    start_shared
}

start_shared() {
    prlimit --nofile=512 cgschedd --shared --dir "$CGSCHED_DIR" --background 3>&-
}

# greedy UID CASE ARG...: starts greedy-client.py, and sets $output to how it was stopped.
greedy() {
    rm -f stopped
    background setpriv --reuid "$1" --regid "$1" --clear-groups \
        /usr/bin/python3 greedy-client.py "$CGSCHED_DIR/socket" "${@:2}" >stopped </dev/null
    has_stopped() { (($(wc -l <stopped) > 0)) || is_gone "$!"; }
    wait_until has_stopped
    output=$(<stopped)
}

# quota_is UID QUOTA TEST: a jq test of the amount used, such as '> 0'.
quota_is() {
    as "$1" info --json | jq -e ".quotas.$2.used $3" >/dev/null
}

states_are_for_all() {
    [[ $(states --all-users) == "$1" ]]
}

bob_can_work() {
    equal "$(as "$BOB" run echo fine)" fine
    equal "$(as "$BOB" fetch "$(echo stored | as "$BOB" put -)")" stored
}

# Writes some megabytes a second, without end.
FLOOD='while :; do head -c 256K /dev/zero; sleep 0.02; done'

@test "a sweep that floods its logs is stopped by its user's quota, says so, and goes on after a clean" {
    share '[users]' 'disk = 4M' 'cpus = 3'
    as "$ANN" submit --shell "until [ -e go1 ]; do echo epoch; sleep 0.05; done"
    as "$ANN" submit --array 1-4 --shell "[ -e calm ] || $FLOOD"
    wait_until states_are_for_all "running quota quota ready ready"
    contains "$(as "$ANN" show 2)" "disk quota of 4M used up"
    contains "$(as "$ANN" show 4)" "disk quota of 4M is used up"
    contains "$(as "$ANN" info)" "of 4M used"
    run -2 as "$ANN" submit true
    contains "$output" "limit of 4M for one user"
    contains "$output" "cgsched clean"
    contains "$(<"$CGSCHED_DIR/daemon.log")" "user $ANN has used up their disk quota"
    bob_can_work

    touch calm
    as "$ANN" clean --reason quota
    release 1
    as "$ANN" wait 1 4 5
}

@test "the quota covers files beside the result, outlasts a restart, and notices files removed by hand" {
    share '[users]' 'disk = 2M'
    as "$ANN" submit --shell "mkdir \$CGSCHED_RESULT.d; ($FLOOD) >\$CGSCHED_RESULT.d/part"
    wait_until states_are_for_all quota
    cp -a "$CGSCHED_DIR/data/$ANN"/work/*.d/part "$CGSCHED_DIR/data/$ANN/kept"
    cgsched stop
    start_shared
    wait_until quota_is "$ANN" disk '> 2097152'
    run -2 as "$ANN" submit true
    rm "$CGSCHED_DIR/data/$ANN/kept"
    wait_until as "$ANN" submit true
}

@test "a sweep of brief tasks is stopped too, as are prefetched starts" {
    share '[users]' 'disk = 2M'
    as "$ANN" submit --array 1-100000 head -c 16K /dev/zero
    wait_until says 100000 "disk quota"
    none_runs() { cgsched resources --json | jq -e '.cpus.used == 0' >/dev/null; }
    wait_until none_runs
    equal "$(field 100000 state)" ready
}

@test "records in the store count, also after a restart, until they are cleaned" {
    share '[users]' 'disk = 3M'
    submit_input() { head -c 1200K /dev/urandom | as "$ANN" submit --hold --stdin - cat; }
    submit_input
    submit_input
    run -2 submit_input
    contains "$output" "limit of 3M"
    as "$ANN" cancel --all
    cgsched stop
    start_shared
    wait_until quota_is "$ANN" disk '> 2400000'
    as "$ANN" clean --all
    wait_until submit_input
}

@test "a reload raises and lowers the quota of disk" {
    share '[users]' 'disk = 1M'
    as "$ANN" submit --array 1-2 --max-running 1 --shell "[ {} = 2 ] || $FLOOD"
    wait_until states_are_for_all "quota ready"
    sed -i 's/^disk = .*/disk = 0/' "$CGSCHED_DIR/cgsched.conf"
    cgsched reload
    as "$ANN" wait 2
    sed -i 's/^disk = .*/disk = 1M/' "$CGSCHED_DIR/cgsched.conf"
    cgsched reload
    run -2 as "$ANN" submit true
}

@test "a private scheduler has no quota of disk unless it is set" {
    equal "$(cgsched info --json | jq -c '[.quotas.disk.limit, .quotas.daemon_mem.limit]')" "[0,0]"
    cgsched halt
    settings '[users]' 'disk = 1M'
    cgsched submit --shell "$FLOOD"
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed quota"
}

@test "the daemon itself refuses to put what is not a readable, regular file" {
    share
    install -m 666 /dev/null file
    for what in /dev/zero /tmp; do
        greedy "$ANN" put $what O_RDONLY
        contains "$output" "only a regular file"
    done
    for mode in O_WRONLY O_PATH; do
        greedy "$ANN" put file $mode
        contains "$output" "not open for reading"
    done
    equal "$(states --all-users)" ""
    greedy "$ANN" put /proc/self/pagemap O_RDONLY # its size is 0, and it has no end
    contains "$output" "more in it than its size says"
}

@test "the copies that the daemon makes for a user must fit their quota" {
    share '[users]' 'disk = 3M'
    truncate -s 2M small
    truncate -s 1T sparse
    chown "$ANN" sparse
    run -2 as "$ANN" put sparse
    contains "$output" "1T more would pass the limit of 3M"
    as "$ANN" submit --shell 'ln sparse $CGSCHED_RESULT'
    wait_until states_are_for_all quota
    says 1 "a copy would pass"
    head -c 2M /dev/urandom >small
    as "$ANN" put small
    run -2 as "$ANN" put small
    as "$BOB" put small
}

@test "drivers and foreground tasks have a quota of descriptors, which is freed with their client" {
    share
    for case in drivers foreground; do
        greedy "$ANN" $case
        contains "$output" "LimitExceeded: you have 64 descriptors"
        as "$ANN" list
        bob_can_work
        kill "$!"
        wait_until quota_is "$ANN" descriptors '== 0'
    done
}

@test "an actor's workers count for their pipes" {
    share
    run -2 as "$ANN" actor start many --replicas 40 --cpus 0 cat
    contains "$output" descriptors
    as "$ANN" actor start few --replicas 2 --cpus 0 cat
    quota_is "$ANN" descriptors '== 4'
    as "$ANN" actor stop few
    wait_until quota_is "$ANN" descriptors '== 0'
}

@test "descriptors that a client slips into its messages do not stay with the daemon" {
    share
    as "$ANN" submit --hold true
    greedy "$ANN" waits_with_descriptors
    equal "$output" granted
    quota_is "$ANN" calls '== 41'
    greedy "$ANN" descriptors_in_half_a_message
    equal "$output" disconnected
    bob_can_work
}

@test "replies that a client does not read keep only its quota of descriptors" {
    share
    as "$ANN" submit --hold --shell 'echo result >$CGSCHED_RESULT'
    greedy "$ANN" unread_results
    wait_for_state 1 'done'
    wait_until quota_is "$ANN" calls '== 1'
    quota_is "$ANN" descriptors '<= 64'
    (($(find "/proc/$(daemon_pid)/fd" -mindepth 1 | wc -l) < 128))
    bob_can_work
}

@test "open calls are counted over all of a user's connections, and a cancel still gets through" {
    share
    as "$ANN" submit --hold true
    greedy "$ANN" waits
    contains "$output" "calls open"
    bob_can_work
    as "$ANN" cancel 1
}

@test "messages that never end, and values sent apart from a request, count as open calls' bytes" {
    [[ -z ${SANITIZE:-} ]] || skip "AddressSanitizer copies the whole message at each read"
    share
    greedy "$ANN" half_messages
    equal "$output" disconnected
    as "$ANN" list
    kill "$!"
    wait_until quota_is "$ANN" message_bytes '< 4096'
    greedy "$ANN" rows_in_each_step
    contains "$output" "limit of 512M"
}

@test "submits, and the options that sets make, have a quota of the daemon's memory" {
    share '[users]' 'daemon-mem = 4M'
    run -2 as "$ANN" submit --hold --array 1-100000 true
    contains "$output" "daemon-mem"
    run -2 as "$ANN" submit --hold --array 1-5000 --key "$(printf %01000d 0){}" true
    contains "$output" "daemon-mem"
    head -c 1M /dev/zero | as "$ANN" submit --hold --stdin - cat
    greedy "$ANN" many_sets
    contains "$output" "daemon-mem"
    as "$ANN" set --priority 1 1
    as "$ANN" set --priority 2 1
    run -2 as "$ANN" set --priority 3 1
    contains "$output" "daemon-mem"
    for n in 1 2 3; do as "$ANN" pause --message "note $n" 1; done
    quota_is "$ANN" daemon_mem '< 4194304'
    bob_can_work
    as "$ANN" cancel --message enough --all
    quota_is "$ANN" daemon_mem '< 100000'
    head -c 2M /dev/zero | as "$ANN" submit --hold --stdin - cat
    run -2 as "$ANN" retry --hold 1
    contains "$output" "daemon-mem"
}

@test "an actor's long answer must fit the quota of memory" {
    share '[users]' 'daemon-mem = 1M'
    as "$ANN" actor start long --cpus 0 --shell 'while read -r n; do printf "%0${n}d\n" 0; done'
    equal "$(as "$ANN" call long 3)" 000
    run ! as "$ANN" call long 2000000
    contains "$output" "answer is too long"
}

@test "a small request cannot make the daemon build something huge" {
    share
    as "$ANN" submit --hold --array 1-200000 true
    greedy "$ANN" many_sets
    contains "$output" "20000000 changes"
    greedy "$ANN" keys_in_each_step
    contains "$output" "too many tasks for one request"
    greedy "$ANN" repeated_last
    contains "$output" "1000001 ranges of ids are too many"
    head -c 1M /dev/zero | tr '\0' x >value
    run -2 as "$ANN" submit --each value echo "$(printf '{}%.0s' {1..10000})"
    contains "$output" "fills its placeholders with 9.8G"
}

@test "one user's long commands do not swell another's overview" {
    share
    jq -nc 'range(3) | {hold: true, argv: ["x" * 3000000]}' | as "$ANN" apply -
    quota_is "$ANN" queued '== 3'
    greedy "$BOB" overview
    equal "$output" "unfolded unfolded folded granted"
}

@test "one user's retry tokens do not push out another's, before or after a restart" {
    share
    greedy "$BOB" submit_with_token
    equal "$output" "1 granted"
    greedy "$ANN" tokens
    equal "$output" granted
    cgsched stop
    equal "$(sqlite3 "$CGSCHED_DIR/store.db" "SELECT count(*) FROM receipts WHERE uid = $ANN")" 4096
    start_shared
    greedy "$BOB" submit_with_token
    equal "$output" "1 granted"
}
