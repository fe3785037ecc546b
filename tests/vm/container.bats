# shellcheck disable=SC2016 # the container's shell expands these
# Root in a container as Docker makes one: with limits, and a cgroup tree that is read-only. The
# guest may have cgroup v2 or v1.

load helpers

# in_container SCRIPT
in_container() {
    systemd-run --quiet --scope --property CPUQuota=150% --property MemoryMax=400M \
        unshare --pid --fork --mount --mount-proc --cgroup sh -ec '
        mount -t tmpfs none /run
        type=$(stat --file-system --format=%T /sys/fs/cgroup)
        umount --recursive /sys/fs/cgroup
        if [ "$type" = cgroup2fs ]; then
            mount -t cgroup2 none /sys/fs/cgroup
            mount -o remount,bind,ro /sys/fs/cgroup
        else
            mount -t tmpfs none /sys/fs/cgroup
            for name in cpu,cpuacct memory; do
                mount --mkdir -t cgroup -o "$name" none "/sys/fs/cgroup/$name"
                mount -o remount,bind,ro "/sys/fs/cgroup/$name"
            done
        fi
        exec /src/build/tests/confine --same-user sh -ec "$0"' "$1" 3>&-
}

setup() {
    export CGSCHED_DIR=$BATS_TEST_TMPDIR/scheduler
    cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
    cat "$CGSCHED_DIR/daemon.log" || true
}

@test "the pool is the container's, a hog is stopped, and a restart loses only what ran" {
    in_container 'cgsched resources --json >pool
        cgsched run --mem 20M -- tail /dev/zero || true
        cgsched submit --cpus 1.5 --shell "touch began; sleep 999"
        cgsched submit true
        until [ -e began ]; do sleep 0.1; done'
    jq -e '.cpus.total == 1.5 and .memory.total <= 400 * 1048576 and .memory.total > 200 * 1048576' pool

    in_container 'cgsched wait 3; cgsched list --all --json >tasks'
    same "$(jq -r 'map(.reason) | join(" ")' tasks)" "oom lost exit"
}

@test "a shared scheduler does not start there" {
    run -1 in_container 'cgschedd --shared --dir "$CGSCHED_DIR"'
    grep 'a shared scheduler needs cgroups, but' <<<"$output"
}

@test "on a host with only cgroup v1, a login's scheduler does without, in a scope of its own" {
    [[ $(stat --file-system --format=%T /sys/fs/cgroup) != cgroup2fs ]] ||
        skip "this guest has cgroup v2: see 'make test-vm-cgroup-v1'"
    run -0 logged_in bob 'cgsched run cat /proc/self/cgroup; cgsched doctor; cgsched halt; rm -r .local'
    grep 'tasks get no cgroups.*cgroup v2 is not mounted' <<<"$output"
    grep 'name=systemd:.*/cgsched-[0-9a-f]*-[0-9]*.scope' <<<"$output"
    same "$(grep -c enable-linger <<<"$output")" 2
}
