# --gpu-mem auto, and --grow for GPU memory, on one stand-in card.
# shellcheck disable=SC2016 # the tasks' shells expand these

load helpers
load gpus

# trainer MEBIBYTES OPTION...: a task of one kind that uses so much, until the file stop.ID has its
# exit code.
trainer() {
    cgsched submit --name train --grace 1s "${@:2}" --shell "echo \$\$ $1 50 >>'$NVML/0.pids'
        until [ -s stop.\$CGSCHED_TASK_ID ]; do sleep 0.05; done; exit \$(cat stop.\$CGSCHED_TASK_ID)"
}

# Has task 1 teach that its kind needs 4G.
teach() {
    rm "$NVML/1"
    trainer 4096 --gpu-mem auto
    wait_until holds 1 '.gpu_peak_memory > 0'
    equal "$(pool used)" 1
    echo 0 >stop.1
    cgsched wait 1
}

@test "the first task has the whole GPU, and after a restart the next ones share it" {
    teach
    crash_daemon
    for _ in 2 3 4 5; do
        trainer 4096 --gpu-mem auto
    done
    wait_for_state 5 running
    holds 5 '.auto_gpu_memory | .runs == 1 and .largest == 4294967296 and .reserved > .largest and .reserved < 2 * .largest'
    contains "$(cgsched show 5)" "of GPU memory, as 1 earlier run of its kind needed up to 4G"
}

@test "a task that outgrows its share gets more while there is room, and so does the driver's limit" {
    ((EUID != 0)) || echo 615 >"$NVML/driver"
    teach
    trainer 10240 --gpu-mem auto:12G
    wait_until holds 2 '.auto_gpu_memory.reserved == 12884901888'
    equal "$(field 2 attempt) $(pool used)" "1 0.3"
    ((EUID != 0)) || wait_until grep -q " 0 $((12 << 30))$" "$NVML/limits"
}

@test "without room it is requeued with more, at no cost of a retry, and its neighbour runs on" {
    teach
    hold --gpu-mem 34G
    trainer 8192 --gpu-mem auto
    wait_until holds 3 '.state == "ready" and .auto_gpu_memory.floor >= 12884901888'
    equal "$(field 3 'history[0].reason') $(field 2 state)" "preempted running"
    echo 0 >stop.3
    cgsched cancel --force 2
    cgsched wait 3
}

@test "a task that fails beside a neighbour runs once more with its maximum, and no more" {
    teach
    hold --gpus 0.1
    echo 1 >stop.3
    trainer 1024 --gpu-mem auto:20G
    run -1 cgsched wait 3
    equal "$(outcome 3) $(field 3 attempt) $(field 3 auto_gpu_memory.initial)" "failed exit 2 $((20 << 30))"
}

@test "the maximum is the limit, and --grow doubles it" {
    trainer 3000 --gpu-mem auto:2G
    trainer 3000 --gpu-mem 2G --grow
    run -1 cgsched wait 1
    equal "$(outcome 1) $(field 1 attempt)" "failed oom 1"
    wait_until holds 2 '.attempt == 2 and .limits.gpu_memory == 4294967296'
    contains "$(cgsched show 2)" "outgrew GPU memory of 2"
}

@test "auto is refused beside whole GPUs, and a size replaces it" {
    run -2 cgsched submit --gpus 2 --gpu-mem auto true
    contains "$output" "leave out --gpus"
    cgsched submit --hold --gpu-mem auto true
    cgsched set --gpu-mem 1G 1
    holds 1 '.limits | .gpu_memory == 1073741824 and .gpu_memory_auto == null'
}
