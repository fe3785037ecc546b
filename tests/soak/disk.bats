# A full disk: a small tmpfs, in a mount namespace that only these commands enter.
# shellcheck disable=SC2030,SC2031 # `run` sets its variables in the test that calls it

load ../e2e/helpers

cgsched() {
    nsenter --target "$holder" --mount --wd="$PWD" "$BUILD_DIR/cgsched" "$@"
}

setup() {
    scheduler_setup
    unshare --mount true 2>/dev/null || skip "mounting a tmpfs needs root"
    mkdir "$CGSCHED_DIR"
    # shellcheck disable=SC2016 # for the inner shell
    background unshare --mount sh -c \
        'mount -t tmpfs -o size=24m,nr_inodes=200,mode=700 small "$CGSCHED_DIR" && echo >mounted && exec sleep 999'
    holder=$!
    disk=/proc/$holder/root$CGSCHED_DIR
    wait_for_file mounted
}

teardown() {
    [[ -n ${holder:-} ]] || return 0
    rm -f "$disk/filler"
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || tail -n 20 "$disk"/*.log
    cgsched halt --force
    CGSCHED_DIR=$CGSCHED_DIR/gone scheduler_teardown
}

fill_disk() {
    run -1 dd if=/dev/zero of="$disk/filler" bs=4K oflag=append conv=notrunc
    contains "$output" 'No space'
}

stop_with_a_held_task() {
    cgsched submit --hold -- true
    local pid
    pid=$(daemon_pid)
    cgsched stop
    wait_until is_gone "$pid"
}

submit_gated() {
    cgsched submit --cpus 0 "${@:2}" --shell -- "until [ -e go ]; do sleep 0.05; done; exit $1"
}

@test "submits are refused with the cause; list, cancel and exit codes work; room brings it back" {
    submit_gated 7
    cgsched submit --cpus 0 -- sleep 999
    cgsched submit --hold --array 1-1000 -- true
    wait_for_state 1 running
    wait_for_state 2 running
    fill_disk

    run ! cgsched submit -- true
    contains "$output" full
    contains "$output" "$CGSCHED_DIR"
    cgsched list
    cgsched cancel 2-1002
    touch go
    run -1 cgsched wait 1
    crash_daemon
    equal "$(field 1 exit_code) $(outcome 2)" "7 cancelled cancel"

    rm "$disk/filler"
    equal "$(cgsched submit -- true)" 1003
    cgsched wait 1003
    [[ -s $disk/store.db-ballast ]]
}

@test "when others take the store's reserved space too, no exit code is lost" {
    submit_gated 9 --array 1-20
    cgsched submit --hold --array 1-30 -- true
    wait_for_state 20 running
    for id in {21..50}; do
        fill_disk
        cgsched cancel "$id"
    done
    fill_disk
    touch go
    crash_daemon
    cgsched list

    rm "$disk/filler"
    run -1 cgsched wait --all
    equal "$(cgsched list --json 1-20 | jq -c 'map(.exit_code) | unique')" '[9]'
    equal "$(cgsched list --json --state cancelled | jq length)" 30
}

@test "a stopped scheduler starts on a full disk" {
    stop_with_a_held_task
    fill_disk
    cgsched cancel 1
    equal "$(outcome 1)" "cancelled cancel"
}

@test "a sweep that is larger than the room is refused, and smaller work goes on" {
    yes "$(printf %01000d 0)" | head -n 30000 >rows
    run ! cgsched submit --each rows -- true
    contains "$output" full
    cgsched run -- true
}

@test "the queue is not failed by a full disk, and runs once there is room" {
    cgsched submit --hold --array 1-5 -- true
    fill_disk
    cgsched resume 1-5
    rm "$disk/filler"
    cgsched wait 1-5
}

use_up_inodes() {
    mkdir "$disk/inodes"
    local n=0
    while { : >"$disk/inodes/$n"; } 2>/dev/null; do n=$((n + 1)); done
}

# disk_is_named ID FAULT: `list`, `doctor` and the log all say what is wrong with the disk.
disk_is_named() {
    says() { [[ $(field "$1" message) == *"the disk of $CGSCHED_DIR/data $2"* ]]; }
    wait_until says "$@"
    contains "$(cgsched list)" "the disk of"
    run -1 cgsched doctor
    contains "$output" "$2"
    grep -q "the disk of $CGSCHED_DIR/data $2" "$disk/daemon.log"
}

@test "without inodes tasks wait and say why, before and after the folders for logs are made" {
    cgsched start --cpus 1
    for first in 1 4; do
        cgsched submit --hold --array 1-3 -- echo hello
        use_up_inodes
        cgsched resume last
        disk_is_named $((first + 2)) "has no inodes left"
        rm -r "$disk/inodes"
        cgsched wait last
        equal "$(cgsched logs "$first") $(field "$first" attempt)" "hello 1"
    done
}

@test "a stopped scheduler that cannot start for want of inodes names the disk" {
    stop_with_a_held_task
    use_up_inodes
    run -125 cgsched list
    contains "$output" "the disk of $CGSCHED_DIR has no inodes left"
    rm -r "$disk/inodes"
    equal "$(field 1 state)" paused
}

@test "a whole result waits for an inode" {
    # shellcheck disable=SC2016
    cgsched submit --shell -- 'echo whole >$CGSCHED_RESULT; echo >written; until [ -e go ]; do sleep 0.05; done'
    wait_for_file written
    use_up_inodes
    touch go
    disk_is_named 1 "has no inodes left"
    rm -r "$disk/inodes"
    equal "$(cgsched fetch 1)" whole
}

@test "on a full disk tasks wait and say why" {
    cgsched submit --hold -- echo hello
    fill_disk
    cgsched resume 1
    says_full() { [[ $(field 1 message) == *"is full"* ]]; }
    wait_until says_full
    run -1 cgsched doctor
    contains "$output" "is full"
    rm "$disk/filler"
    cgsched wait 1
    equal "$(cgsched logs 1)" hello
}

@test "on a read-only data disk tasks wait and say why" {
    inside() { nsenter --target "$holder" --mount "$@"; }
    mkdir "$disk/data"
    inside mount -t tmpfs -o size=16m data "$CGSCHED_DIR/data"
    cgsched submit --hold -- echo hello
    inside mount -o remount,ro "$CGSCHED_DIR/data"
    cgsched resume 1
    disk_is_named 1 "is read-only"
    inside mount -o remount,rw "$CGSCHED_DIR/data"
    cgsched wait 1
}

@test "a result that a full disk cut short is no success, though its task exits 0" {
    # shellcheck disable=SC2016
    cgsched submit --hold --shell -- 'head -c 30M /dev/zero >$CGSCHED_RESULT; true'
    cgsched submit --input 1 -- true
    cgsched resume 1
    run -1 cgsched wait 1 2
    equal "$(outcome 1), $(outcome 2)" "failed lost, failed dependency"
    contains "$(field 1 message)" "result may be cut short"
    contains "$(field 1 message)" "1.1.rejected"
}

@test "nor is a log that it cut short; a task that may have lost lesser output says so" {
    submit_gated 0
    wait_for_state 1 running
    cgsched submit --shell -- 'head -c 30M /dev/zero; true'
    run -1 cgsched wait 2
    contains "$(field 2 message)" "log may be cut short"
    touch go
    cgsched wait 1
    contains "$(field 1 message)" "some output may be missing"
}
