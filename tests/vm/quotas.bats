# shellcheck disable=SC2016 # the tasks' shells expand these
# The shared service with its data folder on a small disk of its own.

load helpers

# small_disk MKE2FS-OPTION...: mounts 64 MiB of ext4 at /srv/small, with $MOUNT_OPTIONS.
small_disk() {
    mke2fs -q -F -t ext4 "$@" /var/tmp/small.img 64M
    mkdir -p /srv/small
    mount -o "loop,${MOUNT_OPTIONS:-defaults}" /var/tmp/small.img /srv/small
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || { cgsched list --all-users; du -a /srv/small/data; }
    show_journal
    remove_service
    umount /srv/small
    rm -rf /var/tmp/small.img /home/alice/*
}

@test "with no setting, one user's logs do not fill the disk, and another's tasks go on" {
    small_disk
    start_service 'cpus = 2' 'data-dir = /srv/small/data'
    as alice cgsched submit --array 1-9 --shell 'while :; do head -c 512K /dev/zero; sleep 0.1; done'
    until_true is_in_state alice 1 failed
    until_true is_in_state alice 2 failed
    same "$(record alice 1 .reason) $(record alice 9 .state)" "quota ready"
    record alice 9 .message | grep 'disk quota'
    journalctl --unit cgsched | grep 'user 1000 has used up their disk quota'

    as bob cgsched submit --shell 'head -c 4M /dev/zero | tee $CGSCHED_RESULT'
    same "$(as bob cgsched fetch 10 | wc -c)" $((4 << 20))
}

@test "a copy for a user leaves the blocks that are reserved for root" {
    small_disk -m 50
    start_service 'data-dir = /srv/small/data' '[users]' 'disk = 0'
    as alice sh -c 'head -c 35M /dev/zero >file'
    run ! as alice cgsched put file
    grep 'No space left' <<<"$output"
    cgsched put /home/alice/file
}

@test "a copy for a user obeys their quota on the file system" {
    MOUNT_OPTIONS=usrquota small_disk -O quota
    # quotactl(Q_SETQUOTA, USRQUOTA), with a hard limit of 8 MiB (QIF_BLIMITS) for alice.
    python3 -c '
import ctypes, struct, sys
limits = struct.pack("8QI4x", 8192, 0, 0, 0, 0, 0, 0, 0, 1)
sys.exit(ctypes.CDLL(None).quotactl(0x80000800, sys.argv[1].encode(), 1000, limits))' "$(findmnt -no SOURCE /srv/small)"
    start_service 'data-dir = /srv/small/data' '[users]' 'disk = 0'
    as alice sh -c 'head -c 5M /dev/zero >file'
    as alice cgsched put file
    run ! as alice cgsched put file
    grep 'quota exceeded' <<<"$output"
}
