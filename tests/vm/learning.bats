# shellcheck disable=SC2016 # the tasks' shells expand these
# --mem auto, --grow and admission by memory, with the kernel's memory controller.

load helpers

teardown() {
    show_journal
    remove_service
    rm -f /dev/shm/hog /home/alice/big
}

# The arguments are MiB, and seconds to hold them.
TAKE='import sys, time; data = b"x" * (int(sys.argv[1]) << 20); time.sleep(float(sys.argv[2]))'

# take MIB SECONDS SUBMIT-OPTIONS...
take() {
    as alice cgsched submit "${@:3}" -- python3 -Sc "$TAKE" "$1" "$2"
}

# summary JQ-FILTER: of the list of all tasks.
summary() {
    as alice cgsched list --all --json | jq -c "$1"
}

MOST_AT_ONCE='. as $all | map(.started_at as $t | $all | map(select(.started_at <= $t and $t < .ended_at)) | length) | max'

@test "twenty tasks of 300M on eight slots and 1G are all done, with no flags" {
    start_service 'cpus = 8' 'mem = 1G'
    take 300 1 --array 1-20
    as alice cgsched wait --all
    same "$(summary '[map(select(.state == "done" and .attempt == 1)) | length]')" '[20]'
    same "$(summary "$MOST_AT_ONCE")" 3
}

@test "a task without --mem waits while a program outside has the memory" {
    start_service
    as alice cgsched wait "$(take 200 0 --name job)"
    mount -o remount,size=100% /dev/shm
    fallocate --length "$(awk '$1 == "MemAvailable:" { print $2 - 150000 }' /proc/meminfo)K" /dev/shm/hog
    id=$(take 200 0 --name job)
    contains_message() { [[ $(record alice "$id" .message) == *"waits for memory: the machine has"* ]]; }
    until_true contains_message
    rm /dev/shm/hog
    as alice cgsched wait "$id"
}

@test "auto runs more of a sweep at once than its request would" {
    start_service 'cpus = 8' 'mem = 1G'
    take 50 8 --array 1-7 --mem auto:600M
    as alice cgsched wait --all
    same "$(summary "$MOST_AT_ONCE") $(summary 'map(.attempt) | max')" "6 1"
}

@test "a task grows past its reservation in place, and page cache makes it no larger" {
    start_service 'mem = 1G'
    as alice cgsched wait "$(take 20 0 --name job)"
    id=$(take 300 0 --name job --mem auto)
    as alice cgsched wait "$id"
    same "$(record alice "$id" '[.attempt, .auto_memory.initial < 6e7, .auto_memory.reserved > 3e8] | @csv')" 1,true,true

    as alice cgsched run --name copy true
    id=$(as alice cgsched submit --name copy --mem auto -- dd if=/dev/zero of=big bs=1M count=150)
    as alice cgsched wait "$id"
    same "$(record alice "$id" '[.attempt, .auto_memory.reserved < 6e7] | @csv')" 1,true
}

@test "in a full pool, the task that outgrew is requeued and the one within its limit runs on" {
    start_service 'mem = 500M'
    as alice cgsched wait "$(take 20 0 --name job)"
    kept=$(take 400 999 --mem 440M)
    is_full() { [[ $(record alice "$kept" '.memory > 4.1e8') == true ]]; }
    until_true is_full
    id=$(take 300 0 --name job --mem auto)
    was_requeued() { [[ $(record alice "$id" '.history[0].reason') == preempted ]]; }
    until_true was_requeued
    same "$(record alice "$kept" '"\(.state) \(.attempt)"')" "running 1"
    as alice cgsched cancel "$kept"
    as alice cgsched wait "$id"
}

@test "--grow doubles the limit that the kernel held it to" {
    start_service
    as alice cgsched wait "$(take 100 0 --mem 40M --grow)"
    same "$(record alice 1 '[.attempt, .limits.memory / 1048576] | @csv')" 3,160
}
