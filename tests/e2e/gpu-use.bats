# What tasks use of their GPUs: limits on memory, measurements, and idleness.
# shellcheck disable=SC2016 # the tasks' shells expand these

load helpers
load gpus

@test "a task that passes its share ends as oom with the flag to retry with, and its neighbour runs on" {
    cgsched submit --gpu-mem 10G --shell "$(compute 10240 50)"
    cgsched submit --gpus 0.25 --shell "($(compute 6000 0 | sed 's/\$\$/$(sh -c "echo \\$PPID")/')) & $(compute 6000 0)"
    run -1 cgsched wait 2
    contains "$output" "it passed its GPU memory limit of 10G (peak 11.7G)"
    contains "$output" "cgsched retry --gpu-mem 20G 2"
    contains "$(cgsched show 2)" "cgsched retry --gpu-mem 20G 2"
    equal "$(outcome 2) $(field 2 enforced.gpu_memory) $(field 1 state)" "failed oom sampled running"
    lacks "$(cgsched show 2)" "retry --mem"
    equal "$(cgsched advise --json 2 | jq -r '.[0].flags')" "--gpu-mem 20G"
    cgsched retry --gpu-mem 20G 2
    wait_until holds 2 '.gpu_memory == 12000 * 1048576 and .gpu_memory_limit == 20 * 1073741824'
    state_is 2 running
}

@test "a whole GPU has no limit, and the limit of a share holds after a restart" {
    cgsched submit --gpus 0.75 --shell "until [ -e go ]; do sleep 0.05; done; $(compute 31000 0)"
    cgsched submit --gpus 1 --gpu-mem 1G --shell "echo \$\$ 40000 >'$NVML/1.pids'; exec sleep 999"
    wait_until holds 2 '.gpu_memory > 0 and .enforced.gpu_memory == "none"'
    crash_daemon
    : >go
    run -1 cgsched wait 1
    contains "$output" "cgsched retry --gpus 1 1"
    state_is 2 running
}

@test "a driver that has limits is given the task's cgroup and share" {
    ((EUID == 0)) || skip "the driver's limit takes root"
    echo 615 >"$NVML/driver"
    mkfifo gate
    cgsched submit --gpus 0.25 --shell "echo \$\$ 10000 >'$NVML/0.pids'; read -r _ <gate; exit 1"
    wait_until holds 1 '.enforced.gpu_memory == "driver" and .gpu_memory > 0'
    equal "$(<"$NVML/limits")" "GPU-a $(field 1 cgroup) 0 $((10 << 30))"
    echo >gate
    run -1 cgsched wait 1
    equal "$(outcome 1)" "failed oom"
    contains "$output" "exited with code 1 at its GPU memory limit of 10G"

    : >"$NVML/no-limits"
    hold --gpus 0.25
    wait_until grep -q 'so sampling does: Not Supported' "$CGSCHED_DIR"/*.log
    equal "$(field 2 enforced.gpu_memory)" sampled
}

@test "a means that is missing is said: by doctor, by a warning, and by strict" {
    contains "$(cgsched doctor)" "a share of GPU 0 is held by sampling"
    echo 'GPU-b 0 0 1a' >"$NVML/1"
    run -0 cgsched submit --gpus 0.5 true
    contains "$output" "a share of GPU 1 is only a reservation"
    needs_filter
    settings 'strict = yes'
    cgsched reload
    run -2 cgsched submit --gpus 0.5 true
    contains "$output" "held only by sampling, and the settings say 'strict = yes'"
    cgsched submit --gpus 1 true
}

@test "each task's load and memory are measured, and outlast a restart and its end" {
    cgsched submit --gpus 0.5 --shell "$(compute 4096 60)"
    cgsched submit --gpus 0.5 --shell "$(compute 1024 10)"
    wait_until holds 1 '.gpu_load == 0.6 and .gpu_seconds > 0'
    wait_until holds 2 '.gpu_cards == [{uuid: "GPU-a", memory: 1073741824, load: 0.1}]'
    contains "$(cgsched show 1)" "load 60%, memory 4G"
    contains "$(cgsched metrics)" 'cgsched_task_gpu_load_ratio{task="1",uuid="GPU-a"} 0.6'
    : >"$NVML/0.pids"
    crash_daemon
    cgsched cancel --force 1
    holds 1 '.gpu_peak_memory == 4294967296 and .gpu_seconds > 0 and .gpu_mean_load > 0'
    cgsched usage --json | jq -e '.. | .gpu_hours_used? // empty | . > 0'
}

@test "without a load for each process, a task that is alone gets the card's" {
    : >"$NVML/no-process-load"
    cgsched submit --gpus 0.5 --shell "$(compute 1024 40)"
    wait_until holds 1 '.gpu_load == 0.4'
    cgsched submit --gpus 0.5 --shell "$(compute 1024 40)"
    wait_until holds 1 '.gpu_load == null and .gpu_memory > 0'
}

@test "a task that leaves its GPU idle is marked, warned and ended, and a busy one is not" {
    settings 'cpus = 32' 'gpu-idle-limit = 3s'
    cgsched submit --gpus 0.5 --shell "$(compute 1024 5)"
    cgsched submit --gpus 0.5 --signal USR1@2s --shell 'trap "cgsched list >listed" USR1; while :; do sleep 0.1; done'
    run -1 cgsched wait 2
    contains "$output" "it left its GPU idle for 3s"
    contains "$(<listed)" "its GPU has been idle"
    equal "$(outcome 2) $(field 1 state)" "failed timeout running"
}

@test "the use of GPUs is drawn over time and reported, and advise suggests a share" {
    mkfifo gate
    cgsched submit --gpus 1 --shell "echo \$\$ 4096 30 >'$NVML/0.pids'; read -r _ <gate"
    wait_until holds 1 '.series // [] | any(.gpus > 0.2 and .gpu_memory == 4294967296)'
    echo >gate
    cgsched wait 1
    contains "$(cgsched show 1)" "up to 0.30 GPUs"
    contains "$(cgsched advise 1)" "had 1, needed 4G, load "
    contains "$(cgsched advise --json 1 | jq -r '.[0].flags')" "--gpu-mem 5G"
    cgsched report -o report.html
    contains "$(<report.html)" '"gpu_peak_memory":4294967296'
}

@test "a task whose work may be done by an outside process is not taken for idle" {
    hold --gpus 1
    wait_until holds 1 '.gpu_load == 0'
    echo "$$ 4096 80" >"$NVML/0.pids"
    wait_until holds 1 '.gpu_load == null'
}
