# shellcheck disable=SC2016 # the tasks' shells expand these
# Handing out GPUs, and keeping tasks to their own.

load helpers
load gpus

@test "the cards are found, and a request for more is refused" {
    equal "$(pool uuid)" "GPU-a GPU-b"
    equal "$(pool memory)" "42949672960 42949672960"
    run -2 cgsched submit --gpus 3 -- true
    contains "$output" 2
    run -2 cgsched submit --gpu-mem 41G -- true
    contains "$output" 40G
    run -2 cgsched submit --gpus 1.5 -- true
}

@test "the number and the node that opens are the same card, whatever the environment says" {
    needs_filter
    equal "$(cgsched run --gpus 1 --shell -- "$REPORT")" "[0] 1"
    contains "$(<denied)" "Operation not permitted"
    equal "$(field 1 enforced.gpu) $(field 1 'gpus[0]')" "bpf GPU-a"
    equal "$(cgsched run --gpus 2 --shell -- "$REPORT")" "[0,1] 0 1"
    hold --gpus 1
    equal "$(cgsched run --gpus 1 -e CUDA_VISIBLE_DEVICES=0,1 --shell -- "$REPORT")" "[0] 0"
}

@test "CUDA is told the order of the bus, and a setting brings back UUIDs" {
    equal "$(CUDA_DEVICE_ORDER=FASTEST_FIRST cgsched run --gpus 1 printenv CUDA_DEVICE_ORDER)" PCI_BUS_ID
    settings 'gpu-uuids = yes'
    cgsched reload
    equal "$(cgsched run --gpus 2 printenv CUDA_VISIBLE_DEVICES)" GPU-a,GPU-b
}

@test "a task without --gpus sees and opens none" {
    needs_filter
    equal "$(CUDA_VISIBLE_DEVICES=0 cgsched run --shell -- "$REPORT")" "[]"
}

@test "without the right to filter, the record says that only the environment holds" {
    ((EUID != 0)) || skip "root may attach the filter; the guest runs this as a user"
    equal "$(cgsched run --gpus 1 --shell -- "$REPORT")" "[1] 0 1"
    equal "$(field 1 enforced.gpu)" env
}

@test "a child does not inherit its parent's GPU" {
    cgsched run --gpus 1 --shell -- 'cgsched run -- printenv CUDA_VISIBLE_DEVICES >seen'
    equal "$(wc -c <seen)" 1
}

@test "shares are packed, so that a whole GPU stays free" {
    hold --gpus 0.25
    hold --gpu-mem 10G
    hold --gpus 0.5
    equal "$(pool used)" "1 0"
    equal "$(given --gpus 1)" GPU-b
}

@test "a share never spans two GPUs" {
    hold --gpus 0.6
    hold --gpus 0.6
    cgsched submit --gpus 0.6 -- true
    equal "$(field 3 state)" ready
    contains "$(field 3 message)" GPU
    cgsched cancel --force 2
    cgsched wait 3
    equal "$(field 3 'gpus[0]')" GPU-b
}

@test "ten tenths fit in one GPU, and give all of it back" {
    cgsched submit --gpus 0.1 --array 1-10 -- sleep 999
    wait_until pool_is used "1 0"
    cgsched submit --gpus 0.1 --array 1-100 -- true
    cgsched wait last
    cgsched cancel --force 1-10
    equal "$(pool used)" "0 0"
}

@test "a leaked child that holds the GPU is dead before it is handed on" {
    cgsched submit --gpus 2 --shell -- \
        'setsid sleep 999 <"$CGSCHED_GPU_ROOT/dev/nvidia1" & echo $! >leaked'
    cgsched submit --gpus 2 --shell -- '! test -e "/proc/$(cat leaked)/fd/0" && test -s leaked'
    cgsched wait 1-2
}

@test "a GPU that is in use outside is passed over, until that ends" {
    echo "$$" >"$NVML/0.pids"
    equal "$(given --gpus 1)" GPU-b
    equal "$(pool foreign)" "true false"
    cgsched submit --gpus 2 -- true
    equal "$(field 2 state)" ready
    : >"$NVML/0.pids"
    cgsched wait --timeout 1m 2
}

@test "use that begins while the daemon is idle is noticed before the next start" {
    equal "$(given --gpus 1)" GPU-a
    echo "$$" >"$NVML/0.pids"
    given_b() { [[ $(given --gpus 1) == GPU-b ]]; }
    wait_until given_b
}

@test "a task's own use of its GPU is not foreign" {
    hold --gpus 0.5
    field 1 pid >"$NVML/0.pids"
    echo "$$" >"$NVML/1.pids"
    crash_daemon
    equal "$(given --gpus 0.5)" GPU-a
    equal "$(pool foreign)" "false true"
}

@test "after a restart the holder keeps its GPU, and the next task goes on waiting" {
    hold --gpus 2
    cgsched submit --gpus 1 -- true
    crash_daemon
    equal "$(pool used)" "1 1"
    equal "$(field 1 state) $(field 2 state)" "running ready"
    cgsched cancel --force 1
    cgsched wait 2
}

@test "GPUs from the settings, on nodes made for the test" {
    needs_filter
    # Nothing drives these, so an open that the filter allows fails too, but not with EPERM.
    mknod left c 60 0
    mknod right c 60 1
    run head -c0 left
    [[ $output == *"No such device"* ]] || skip "device nodes do not work in $BATS_TEST_TMPDIR"
    settings 'discover-gpus = no' '[gpu.left]' "devices = $PWD/left" 'uuid = GPU-left' \
        '[gpu.right]' "devices = $PWD/right" 'memory = 8G'
    equal "$(pool uuid)" "GPU-left right"
    run -1 cgsched run --gpus 1 -- head -c0 left right
    contains "${lines[0]}" "No such device"
    contains "${lines[1]}" "Operation not permitted"
}

@test "a device that is missing stops the daemon with its path" {
    settings '[gpu.x]' 'devices = /dev/absent'
    run cgsched start
    equal "$status" 125
    contains "$output" "[gpu.x]"
    contains "$output" /dev/absent
    settings ''
}

@test "a drained GPU goes to no task, across restarts, and says why" {
    hold --gpus 1
    run -0 cgsched drain --gpu 0 --reason 'ECC errors'
    contains "$output" "still running on it: 1"
    cgsched cancel --requeue 1
    wait_for_state 1 running
    equal "$(field 1 'gpus[0]')" GPU-b
    cgsched stop
    cgsched submit --gpus 2 true
    contains "$(field 2 message)" "GPU 0 is drained"
    contains "$(cgsched resources)" "drained: ECC errors"
    run -2 cgsched drain --gpu 2
    contains "$output" "there is no GPU '2'"
    cgsched cancel 1
    cgsched undrain --gpu GPU-a
    cgsched wait 2
}

@test "booked GPUs are kept free, and the others are used" {
    cgsched reserve --from 1h --until 2h --gpus 1
    hold --gpus 0.5
    cgsched submit --gpus 1 true
    cgsched run --gpus 1 --time 10m true
    contains "$(field 2 message)" "could still run when booking 1 begins"
}
