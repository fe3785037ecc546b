# Machines and containers that share a home, and hosts that refuse newer system calls.
# shellcheck disable=SC2016,SC2154

load helpers

setup() {
    scheduler_setup
    unshare --uts --mount --pid --fork true 2>/dev/null || skip "standing in for other machines takes root"
    [[ -e /etc/machine-id ]] || skip "there is no /etc/machine-id to cover"
    [[ ! -e /run/cgsched/socket ]] || skip "this machine has a shared scheduler"
    OUTER_UTS=$(readlink /proc/self/ns/uts)
    export OUTER_UTS XDG_STATE_HOME=$PWD/state XDG_CONFIG_HOME=$PWD/config
    # Other machines see this machine's daemons as they would over NFS: by their files and locks.
    cat >as-host <<'END'
#!/bin/sh -e
# It must never rename the real machine.
[ "$(readlink /proc/self/ns/uts)" != "$OUTER_UTS" ]
hostname "$1"
printf '%032x\n' "$2" >"id.$$.$1"
printf '%08x-0000-0000-0000-000000000000\n' "$3" >"boot.$$.$1"
mount --bind "id.$$.$1" /etc/machine-id
mount --bind "boot.$$.$1" /proc/sys/kernel/random/boot_id
shift 3
exec "$@"
END
    chmod +x as-host
}

teardown() {
    local folder
    for folder in "$BATS_TEST_TMPDIR"/work/state/cgsched/*/; do
        [[ ! -d $folder ]] || CGSCHED_DIR=$folder cgsched halt --force >/dev/null
    done
    scheduler_teardown
}

# machine NAME MACHINE-ID BOOT-ID COMMAND...
machine() {
    unshare --uts --mount env -u CGSCHED_DIR ./as-host "$@"
}

# The same in a container. Its scheduler must be halted before COMMAND ends.
container() {
    unshare --uts --mount --pid --fork --mount-proc env -u CGSCHED_DIR ./as-host "$@"
}

# A command that fails must not look like an empty queue.
NAMES='cgsched list --all --json | jq -rn "input | map(.name) | join(\" \")" || echo failed'

@test "clones with one machine id get a store each, and one that is renamed keeps its own" {
    machine ash 1 1 cgsched submit --hold --name first true
    machine elm 1 2 cgsched submit --hold --name second true
    equal "$(machine ash 1 1 sh -c "$NAMES"), $(machine elm 1 2 sh -c "$NAMES")" "first, second"
    equal "$(machine oak 1 2 sh -c "$NAMES")" second

    machine ash 1 1 cgsched stop
    equal "$(machine elm 1 2 sh -c "$NAMES")" second
    equal "$(machine fir 2 3 sh -c "$NAMES")" ""
    equal "$(machine yew 1 4 sh -c "$NAMES")" first # renamed and rebooted, on a local disk
}

@test "clones that both choose a new folder at once get a store each" {
    # The first clone's command finds this daemon, which starts only once the second has the folder.
    mkdir late
    cp "$BUILD_DIR/cgsched" late
    printf '#!/bin/sh\necho >chosen; until [ -e go ]; do sleep 0.02; done; exec "%s" "$@"\n' \
        "$BUILD_DIR/cgschedd" >late/cgschedd
    chmod +x late/cgschedd
    background machine ash 1 1 late/cgsched submit --hold --name first true
    wait_for_file chosen
    machine elm 1 2 cgsched submit --hold --name second true
    touch go
    exit_code_is "${BACKGROUND_PIDS[0]}" 0
    equal "$(machine ash 1 1 sh -c "$NAMES"), $(machine elm 1 2 sh -c "$NAMES")" "first, second"
}

@test "machines whose shared settings name one data-dir keep their logs and results apart" {
    local name n=0
    mkdir -p config/cgsched
    echo "data-dir = $PWD/data" >config/cgsched/cgsched.conf
    for name in ash elm; do
        machine $name $((++n)) $n sh -ec 'cgsched submit --shell "hostname | tee \$CGSCHED_RESULT"
            cgsched wait 1; cgsched stop'
    done
    read_back='cgsched logs 1; cgsched fetch 1; cgsched stop >/dev/null'
    equal "$(machine ash 1 1 sh -c "$read_back")" $'ash\nash'

    # Each keeps its part when its state folder is moved.
    mv state/cgsched/*1 state/cgsched/a
    mv state/cgsched/*2 state/cgsched/b
    equal "$(machine elm 2 2 sh -c "$read_back")" $'elm\nelm'
    equal "$(machine ash 1 1 sh -c "$read_back")" $'ash\nash'
    [[ -d data/$UID/results ]]
}

@test "the first release's folder is found, and on a network disk an idle one is left alone" {
    machine ash 1 1 cgsched submit --hold --name first true
    machine ash 1 1 cgsched stop
    rm state/cgsched/*/host
    equal "$(machine ash 1 1 sh -c "$NAMES; cgsched stop >/dev/null 2>&1")" first

    # ramfs is not known to be local.
    mkdir remote
    run -0 --separate-stderr unshare --uts --mount sh -ec 'mount -t ramfs none remote; cp -a state remote
        env -u CGSCHED_DIR XDG_STATE_HOME=$PWD/remote/state ./as-host "$@"' - elm 1 2 cgsched --private doctor --json
    equal "$(jq -r '.[] | select(.check == "state") | .detail' <<<"$output")" \
        "$PWD/remote/state/cgsched/$(printf %032x 1)-elm"
}

@test "a container finds its state under new names, unless another container has it" {
    container 0a1b 1 1 sh -c 'cgsched submit --hold --name first true; cgsched stop'
    background container 2c3d 2 1 sh -c "seq 8 | xargs -P8 -I% cgsched info >/dev/null; ($NAMES) >seen; until [ -e go ]; do sleep 0.02; done; cgsched stop"
    wait_for_file seen
    equal "$(<seen) $(find state/cgsched -name host | wc -l)" "first 1"
    equal "$(machine ash 3 2 sh -c "$NAMES")" ""
    # The second has the same names as the one that runs, as with Docker's --network host.
    for names in '2c3d 2' '4e5f 1'; do
        # shellcheck disable=SC2086 # two words
        equal "$(container $names 1 sh -c "$NAMES; cgsched stop >/dev/null 2>&1")" ""
    done
    touch go
    exit_code_is "${BACKGROUND_PIDS[0]}" 0

    # It comes back with the number of the pid namespace that the other container had.
    sed -i 's/^pid-namespace .*/pid-namespace 1/' state/cgsched/*/host
    reuse='sed -i "s/^pid-namespace .*/pid-namespace $(stat -Lc %i /proc/self/ns/pid)/" $(grep -lx "name 4e5f" state/cgsched/*/host)'
    equal "$(container 2c3d 5 1 sh -c "$reuse || exit; $NAMES; cgsched stop >/dev/null 2>&1")" first
}

@test "a container that inherits a folder on a full disk keeps it" {
    mkdir small
    XDG_STATE_HOME=$PWD/small
    export -f container
    run -0 --separate-stderr unshare --mount bash -ec 'mount -t tmpfs -o size=32m none small
        container 0a1b 1 1 sh -c "cgsched submit --hold --name first true; cgsched stop" >/dev/null
        ln small/cgsched/*/host small/kept # so that removing it makes no room, as over a quota
        cat /dev/zero >small/filler || true
        container 2c3d 2 2 sh -c "cgsched start >/dev/null; rm small/filler; $1; cgsched halt --force >/dev/null"' - "$NAMES"
    equal "$output" first
}

@test "a folder that is in use on another machine is refused at once, even while its daemon is stopped" {
    machine ash 1 1 env CGSCHED_DIR="$CGSCHED_DIR" cgsched submit sleep 999
    wait_for_state 1 running
    run -1 machine elm 2 2 cgschedd --dir "$CGSCHED_DIR"
    contains "$output" "is in use on another machine or container, ash"
    cgsched stop
    # Like another machine, it cannot see the keeper's process.
    run -125 container elm 2 2 env CGSCHED_DIR="$CGSCHED_DIR" cgsched submit true
    contains "$output" "is in use on another machine or container, ash"
    machine ash 1 1 env CGSCHED_DIR="$CGSCHED_DIR" cgsched start
    state_is 1 running
}

@test "a container's keeper is not taken over from the machine around it" {
    background container 0a1b 1 1 env CGSCHED_DIR="$CGSCHED_DIR" sh -c 'cgsched submit sleep 999
        cgsched stop; echo >stopped; until [ -e go ]; do sleep 0.02; done; cgsched halt --force'
    wait_for_file stopped
    run machine ash 2 1 env CGSCHED_DIR="$CGSCHED_DIR" cgsched submit true
    touch go
    exit_code_is "${BACKGROUND_PIDS[0]}" 0
    contains "$output" "is in use on another machine or container, 0a1b"
}

@test "where only clone3 and io_uring are refused, tasks still get cgroups" {
    needs_cgroups "it starts tasks in them"
    [[ -x $BUILD_DIR/tests/confine ]] || skip "tests/confine is in the build's folder, which is not here"
    run -0 "$BUILD_DIR/tests/confine" --same-user cgsched run cat /proc/self/cgroup
    contains "$output" /tasks/1.1
    equal "$(cgsched info --json | jq -r .tracking)" cgroup
}

@test "a scheduler that started without cgroups warns once a systemd manager could give it some" {
    needs_cgroups "a manager's scope would be one"
    # Two files stand in for the manager. They are only looked for, in a /run of the test's own.
    run -0 --separate-stderr unshare --mount sh -ec 'mount -t tmpfs -o mode=1777 none /run
        cp "$BUILD_DIR"/cgsched "$BUILD_DIR"/cgschedd "$BUILD_DIR"/cgsched-keeper /run
        cd /run
        own() { setpriv --reuid 60001 --regid 60001 --clear-groups env CGSCHED_DIR=/run/own ./cgsched "$@"; }
        own start >&2
        trap "own halt --force >&2" EXIT
        own submit --hold true 2>&1
        mkdir -p systemd/system user/60001/systemd
        install -m 666 /dev/null user/60001/systemd/private
        own submit --hold true 2>&1'
    equal "${lines[0]}" 1
    contains "$output" "the task gets no cgroup"
}

@test "after a reboot, a keeper that systemd has started first is not taken for another machine's" {
    cgsched submit sleep 999
    wait_until state_is 1 running
    cgsched stop
    sed -i 's/^boot .*/boot 00000001-0000-0000-0000-000000000000/' "$CGSCHED_DIR/host"
    cgsched start
    equal "$(field 1 id)" 1
}

@test "without cgroups, a daemon with another primary group does not take over tasks that it cannot see" {
    run -0 --separate-stderr unshare --mount --pid --fork --mount-proc sh -ec '
        mount -t tmpfs -o mode=1777 none /run
        cp "$BUILD_DIR"/cgsched "$BUILD_DIR"/cgschedd "$BUILD_DIR"/cgsched-keeper /run
        cd /run
        in_group() {
            group=$1 && shift
            setpriv --reuid 60001 --regid "$group" --clear-groups env CGSCHED_DIR=/run/own ./cgsched "$@"
        }
        kill -KILL "$(in_group 60002 info --json | jq .pid)" # which leaves an idle keeper
        in_group 60001 submit --shell "echo \$\$ >began; exec sleep 999"
        timeout "$0" sh -c "until [ -s began ]; do sleep 0.02; done"
        stat -c %g began
        in_group 60001 stop
        in_group 60002 start || echo refused
        in_group 60001 halt --force >&2' "$PATIENCE"
    equal "$output" $'1\n60001\nrefused'
    contains "$stderr" "their primary group is 60001 and yours is 60002"
}
