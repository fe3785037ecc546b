# A driver that does not start, cards that fail, and use from outside.
# shellcheck disable=SC2016 # the tasks' shells expand these

load helpers
load gpus

MISMATCH=18

nvml_is_closed() {
    ! compgen -G "$NVML/open-*" >/dev/null
}

@test "if NVML does not start, tasks are kept from every card, and doctor and resources say why" {
    needs_filter
    echo "$MISMATCH" >"$NVML/init-error"
    equal "$(CUDA_VISIBLE_DEVICES=0 cgsched run --shell -- "$REPORT")" "[]"
    for command in doctor resources 'submit --gpus 1 true'; do
        # shellcheck disable=SC2086 # it is several words
        run cgsched $command
        contains "$output" "NVML does not start: Driver/library version mismatch"
        contains "$output" "reboot"
    done
}

@test "discovery is tried until it works, and a task that held a card meanwhile holds it still" {
    hold --gpus 2
    cgsched submit --gpus 1 true
    echo "$MISMATCH" >"$NVML/init-error"
    crash_daemon
    contains "$(field 2 message)" "NVML does not start"
    cgsched pause 1 # so that its row is written again
    cgsched resume 1
    background cgsched wait 2
    waiter=$!
    rm "$NVML/init-error"
    wait_until grep -q 'GPUs have changed' "$CGSCHED_DIR"/*.log
    wait_until pool_is used "1 1"
    equal "$(field 1 state) $(field 2 state)" "running ready"
    cgsched cancel --force 1
    exit_code_is "$waiter" 0
}

@test "a GPU of the settings waits for NVML, and does not keep the daemon from starting" {
    settings '[gpu.mine]' "devices = $CGSCHED_GPU_ROOT/dev/nvidia0"
    echo "$MISMATCH" >"$NVML/init-error"
    equal "$(pool uuid)" ""
    rm "$NVML/init-error"
    wait_until pool_is uuid GPU-b
}

@test "a card that is lost at the start is named, denied, and taken in once it is back" {
    needs_filter
    : >"$NVML/0.lost"
    contains "$(cgsched resources 2>&1)" "NVIDIA GPU 0 is left out: GPU is lost"
    equal "$(cgsched run --gpus 1 --shell -- "$REPORT")" "[0] 0"
    rm "$NVML/0.lost"
    wait_until pool_is uuid "GPU-a GPU-b"
}

@test "a card that fails is drained with the cause, and is used again once it works" {
    hold --gpus 0.5
    : >"$NVML/0.lost"
    : >"$NVML/1.bad-row"
    wait_until pool_is drained "true true"
    equal "$(pool foreign)" "false false"
    contains "$(pool drain_reason)" "fault: a faulty row of its memory could not be remapped"
    contains "$(cgsched resources)" "drained: fault: it has fallen off the bus"
    contains "$(cgsched doctor)" "gets no tasks: a faulty row"
    cgsched cancel --force 1
    cgsched drain --gpu 1 --reason 'to be replaced'
    cgsched submit --gpus 1 true
    rm "$NVML/0.lost" "$NVML/1.bad-row"
    cgsched wait 2
    equal "$(pool drained)" "false true"
}

@test "a card that needs a reset, or on which computing is prohibited, gets no task" {
    cgsched start
    echo 2 >"$NVML/0.mode"
    equal "$(given --gpus 1)" GPU-b
    echo 16 >"$NVML/1.error"
    wait_until pool_is drained "true true"
    [[ $(pool drain_reason) == "fault: its compute mode is PROHIBITED fault: "*reset ]]
}

@test "NVML is open only while something needs it" {
    cgsched start
    nvml_is_closed
    hold --gpus 1
    run ! nvml_is_closed
    cgsched cancel --force 1
    wait_until nvml_is_closed
}

@test "while NVML hangs, resources answers, and tasks without a GPU run" {
    cgsched start
    echo 3500 >"$NVML/delay"
    cgsched submit --gpus 1 true
    cgsched run true
    equal "$(pool uuid) $(field 1 state)" "GPU-a GPU-b ready"
    rm "$NVML/delay"
    cgsched wait 1
}

@test "in exclusive mode a share takes the whole card, and any outside process keeps it" {
    echo 3 | tee "$NVML/0.mode" >"$NVML/1.mode"
    echo "$$ 10 0" >"$NVML/1.pids"
    hold --gpus 0.25
    cgsched submit --gpus 0.25 true
    equal "$(pool used) $(pool foreign) $(field 2 state)" "1 0 false true ready"
}

@test "a desktop's programs do not keep tasks off, but memory or load does, and is named" {
    echo 535 >"$NVML/driver"
    printf '%s\n' "$$ 200 3" "$PPID 300 0" >"$NVML/0.pids"
    equal "$(given --gpus 2)" GPU-a,GPU-b
    printf '%s\n' "$$ 200 3" "$PPID 900 0" >"$NVML/0.pids"
    echo "$$ 200 60" >"$NVML/1.pids"
    wait_until pool_is foreign "true true"
    equal "$(pool memory_used) $(pool load)" "$((1100 << 20)) $((200 << 20)) 0.03 0.6"
    contains "$(cgsched resources)" "by $(<"/proc/$PPID/comm") (pid $PPID, user $(id -un)) and 1 more"
    contains "$(cgsched metrics)" 'cgsched_gpu_load_ratio{uuid="GPU-b"} 0.6'
}

@test "the settings say how much outside use counts" {
    echo "$$ 1 0" >"$NVML/0.pids"
    echo "$$ 30000 100" >"$NVML/1.pids"
    settings 'gpu-outside-mem = 0'
    equal "$(pool foreign)" "true true"
    settings 'gpu-outside-mem = off' 'gpu-outside-load = 100%'
    cgsched reload
    wait_until pool_is foreign "false false"
    settings 'gpu-outside-load = 101'
    run -2 cgsched reload
    contains "$output" "not a percentage"
    settings ''
}

@test "an outside process's name stays text" {
    cp "$(command -v sleep)" $'a\e[2J\xffb'
    background ./a*b 999
    echo "$! 4096" >"$NVML/0.pids"
    named() { [[ $(cgsched resources) == *'by a\x1b[2J\xffb (pid'* ]]; }
    wait_until named
    cgsched resources --json | jq -e '.gpus[0].outside[0].name | startswith("a\u001b")'
}
