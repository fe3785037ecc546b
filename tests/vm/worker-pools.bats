# The kernel's limits on the calls to a worker pool, under the shared service.
# shellcheck disable=SC2016 # workers expand their own scripts

load helpers

setup_file() {
    start_service "[general]" "mem = 200M"
    install "$BUILD_DIR/tests/programs/call-worker" /usr/local/bin
    as alice cgsched actor start pool --pool --idle 1h -- call-worker
}

teardown_file() {
    remove_service
    rm /usr/local/bin/call-worker
}

call() {
    as alice cgsched call "$@"
}

@test "a call's worker runs as its user, under the call's limits, and reserves nothing when idle" {
    limits='cd "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"; echo $(id -un) $(cat cpu.max memory.max pids.max) >&3'
    same "$(call --cpus 0.5 --mem 30M --pids 20 pool "$limits")" "alice 50000 100000 31457280 20"
    same "$(call --cpus 1 --mem 40M --pids 30 pool "$limits")" "alice 100000 100000 41943040 30"
    same "$(cgsched resources --json | jq -c '[.cpus.used, .memory.used]')" "[0,0]"
}

@test "a call that passes its memory limit fails alone, in a worker that has served others" {
    other=$(call --async --cpus 0 --mem 30M pool 'until [ -e go ]; do sleep 0.1; done; echo unharmed >&3')
    until_true is_in_state alice "$other" running
    worker=$(call --mem 30M pool 'echo $PPID >&3')
    hog=$(call --async --mem 30M pool 'echo $PPID; tail /dev/zero')
    run -1 as alice cgsched wait "$hog"
    same "$(record alice "$hog" '"\(.reason) \(.enforced.memory)"')" "oom cgroup"
    same "$(as alice cgsched logs "$hog")" "$worker"
    [[ $(call --mem 30M pool 'echo $PPID >&3') != "$worker" ]]
    as alice touch go
    same "$(as alice cgsched fetch "$other")" unharmed
}

@test "a pool and its calls belong to one user" {
    id=$(call --async pool =secret)
    run -2 as bob cgsched call pool =x
    run ! as bob cgsched fetch "$id"
    socket=$(cgsched info --json | jq -r .socket)
    run -0 as bob busctl --address "unix:path=$socket" call org.cgsched.Scheduler1 \
        /org/cgsched/Scheduler1 org.cgsched.Scheduler1 Collect 'a{sv}' 1 ids s "$id"
    [[ $output == *AccessDenied* && $output != *'"data"'* ]]
}
