# Which cards a task gets: by model, MIG instances, and those that are close together.
# shellcheck disable=SC2016 # the tasks' shells expand these

load helpers
load gpus

add_cards() {
    echo 'GPU-c 2 40960 5e' >"$NVML/2"
    echo 'GPU-d 3 40960 86' >"$NVML/3"
}

# add_instance INDEX UUID GPU-INSTANCE PROFILE DEVICE: of the first card.
add_instance() {
    local folder=$CGSCHED_GPU_ROOT/proc/driver/nvidia/capabilities/gpu1/mig/gi$3
    : >"$NVML/0.mig"
    echo "$2 $3 10240 0" >"$NVML/0.mig-$1"
    echo "NVIDIA A100-SXM4-40GB MIG $4" >"$NVML/0.mig-$1.name"
    mkdir -p "$folder/ci0" "$CGSCHED_GPU_ROOT/dev/nvidia-caps"
    echo "DeviceFileMinor: ${3}0" >"$folder/access"
    echo "DeviceFileMinor: ${3}1" >"$folder/ci0/access"
    ln -s "$5" "$CGSCHED_GPU_ROOT/dev/nvidia-caps/nvidia-cap${3}0"
    echo '236 nvidia-caps' >"$CGSCHED_GPU_ROOT/proc/devices"
}

@test "a model is chosen by whole words of its name" {
    add_cards
    echo 'NVIDIA A10' >"$NVML/0.name"
    echo 'NVIDIA A100-SXM4-40GB' | tee "$NVML/1.name" >"$NVML/3.name"
    echo 'NVIDIA GeForce RTX 4090' >"$NVML/2.name"
    equal "$(given --gpus a100:2) $(given --gres gpu:a100:2)" "GPU-b,GPU-d GPU-b,GPU-d"
    equal "$(given --gpus rtx4090:0.5) $(given --gres gpu:A10)" "GPU-c GPU-a"
    equal "$(field 1 limits.gpu_model)" a100
    run -2 cgsched submit --gpus a10:2 true
    contains "$output" "2 GPUs of the model 'a10', of which this machine has 1"
    contains "$output" "NVIDIA A10, NVIDIA A100-SXM4-40GB, NVIDIA GeForce RTX 4090"
    run -2 cgsched submit --gpus a100: true
    contains "$output" "MODEL:N"
}

@test "a task that waits for its model holds up no other, and set can free it" {
    echo 'NVIDIA H100' >"$NVML/0.name"
    hold --gpus h100:1
    cgsched submit --gpus h100:1 true
    equal "$(given --gpus 1)" GPU-b
    contains "$(field 2 message)" "0 free"
    cgsched set --gpus any:1 2
    cgsched wait 2
}

@test "MIG instances are handed out one by one, by UUID, and each is fenced" {
    needs_filter
    add_instance 0 MIG-x 7 2g.10gb /dev/zero
    add_instance 2 MIG-y 8 1g.10gb /dev/urandom
    echo 'NVIDIA A100-SXM4-40GB' >"$NVML/1.name"
    equal "$(pool uuid)" "MIG-x MIG-y GPU-b"
    caps='for n in 70 80; do if head -c0 "$CGSCHED_GPU_ROOT/dev/nvidia-caps/nvidia-cap$n" 2>>denied
        then printf " cap$n"; fi; done'
    equal "$(cgsched run --gpus 1g.10gb:1 --shell "$REPORT; $caps")" "[MIG-y] 1 cap80"
    equal "$(cgsched run --gpus 1 --shell "$REPORT; $caps")" "[MIG-x] 1 cap70"
    equal "$(cgsched run --gpus a100:1 --shell "$REPORT; $caps")" "[0] 0"
}

@test "a card in MIG mode whose instances cannot be fenced is left out, and that is said" {
    add_instance 0 MIG-x 7 2g.10gb /dev/zero
    rm -r "$CGSCHED_GPU_ROOT/proc/driver"
    equal "$(pool uuid)" GPU-b
    contains "$(cgsched resources 2>&1)" "is in MIG mode, but its instances' nodes cannot be found"
}

@test "several GPUs are chosen by NVLink first, and then by PCI switch" {
    add_cards
    echo 1 | tee "$NVML/0.switch" "$NVML/2.switch" "$NVML/1.nvlink" >"$NVML/3.nvlink"
    equal "$(given --gpus 2)" GPU-b,GPU-d
    cgsched drain --gpu 3
    equal "$(given --gpus 2)" GPU-a,GPU-c
}

@test "pinned cores are near the task's GPU" {
    (($(nproc) >= 2)) || skip "this machine has one core"
    last=$(awk -F '[-,\t]' '/^Cpus_allowed_list/ { print $NF }' /proc/self/status)
    mkdir -p "$CGSCHED_GPU_ROOT/sys/bus/pci/devices/0000:3b:00.0"
    echo "$last-$((last + 1)),900" >"$CGSCHED_GPU_ROOT/sys/bus/pci/devices/0000:3b:00.0/local_cpulist"
    equal "$(cgsched run --gpus 1 --pin awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)" "$last"
}
