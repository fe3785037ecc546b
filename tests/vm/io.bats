# The io controller and --tmp, under the shared service.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers

setup_file() {
    start_service
}

teardown_file() {
    remove_service
}

teardown() {
    cgsched cancel --force --all --all-users >/dev/null
    for disk in /sys/block/vd?; do
        echo none >"$disk/queue/scheduler"
    done
}

has_started() {
    [[ $(record alice "$1" .pid) != null ]]
}

# running SUBMIT-ARGUMENTS...: sets $id and $cgroup.
running() {
    id=$(as alice cgsched submit "$@")
    until_true has_started "$id"
    cgroup=$(record alice "$id" .cgroup)
}

# has_rate RATE: on the root disk.
has_rate() {
    grep -q "^$(</sys/block/vda/dev) rbps=$1 wbps=$1 " "$cgroup/io.max"
}

has_no_rate() {
    ! grep -q . "$cgroup/io.max"
}

@test "--io-max holds writing and reading to the rate" {
    for copy in 'if=/dev/zero of="$TMPDIR/file" oflag=direct' 'if=/usr/bin/perl of=/dev/null iflag=direct'; do
        began=$(date +%s%N)
        as alice cgsched run --tmp --io-max 1M --shell "dd $copy bs=64K count=48"
        # 3 MiB cannot pass in under 3 s, but for the kernel's first slice.
        (($(date +%s%N) - began > 2500000000))
    done
    same "$(record alice last .enforced.io)" cgroup
}

@test "set changes --io-max and takes it away, across a restart too" {
    running --io-max 5M sleep 999
    has_rate 5242880
    systemctl restart cgsched.service
    as alice cgsched set --io-max 7M "$id"
    until_true has_rate 7340032
    as alice cgsched set --io-max 0 "$id"
    until_true has_no_rate
    same "$(record alice "$id" .enforced.io)" null
}

@test "a kill does not wait for throttled writes" {
    running --tmp --io-max 1M --shell 'exec dd if=/dev/zero of="$TMPDIR/file" bs=200M count=1 oflag=direct'
    until_true grep -q 'wbytes=[1-9]' "$cgroup/io.stat"
    as alice cgsched cancel --force "$id"
    until_true is_in_state alice "$id" cancelled
}

@test "--io-weight warns of disks that ignore it, and holds on those with BFQ" {
    run -0 as alice cgsched submit --io-weight 50 true
    [[ $output == *"--io-weight is not enforced on vda, vdb"* ]]
    as alice cgsched wait last
    same "$(record alice last .enforced.io_weight)" none
    [[ $(cgsched doctor) == *"warning  io.weight"* ]]

    for disk in /sys/block/vd?; do
        echo bfq >"$disk/queue/scheduler"
    done
    running --io-weight 10000 sleep 999
    same "$(<"$cgroup/io.weight") $(<"$cgroup/io.bfq.weight")" "default 10000 default 1000"
    same "$(record alice "$id" .enforced.io_weight)" cgroup
    as alice cgsched set --io-weight 20 "$id"
    until_true grep -qx 'default 20' "$cgroup/io.bfq.weight"
}

@test "a TMPDIR is its owner's alone, and its removal leaves what is mounted inside" {
    running --tmp --shell 'mkdir "$TMPDIR/mount" "$TMPDIR/shut"; : >"$TMPDIR/shut/file"
        chmod 0 "$TMPDIR/shut"; echo "$TMPDIR" >where; sleep 999'
    until_true test -s /home/alice/where
    tmp=$(</home/alice/where)
    same "$(stat -c '%U %a' "$tmp")" "alice 700"
    run ! as bob ls "$tmp"
    as alice sh -c 'mkdir precious; : >precious/file'
    mount --bind /home/alice/precious "$tmp/mount"
    as alice cgsched cancel "$id"
    until_true test ! -e "$tmp/shut"
    systemctl restart cgsched.service
    umount "$tmp/mount"
    [[ -e /home/alice/precious/file ]]
    systemctl restart cgsched.service
    until_true test ! -e "$tmp"
}
