# Two stand-in NVIDIA cards of 40G. NVML lists a, then b, while their minor numbers are 1 and 0 and
# b comes first on the bus. Their nodes lead to harmless real devices, which the kernel filters as
# it would a GPU's. tests/standins/nvml.c describes the files in $NVML.
# shellcheck disable=SC2016,SC2034 # tasks expand their own scripts; the tests use the variables

setup() {
    scheduler_setup
    export CGSCHED_GPU_ROOT=$BATS_TEST_TMPDIR/machine CGSCHED_NVML=$BUILD_DIR/tests/standins/nvml.so
    export NVML=$CGSCHED_GPU_ROOT/nvml
    mkdir -p "$NVML" "$CGSCHED_GPU_ROOT/dev"
    echo 'GPU-a 1 40960 3b' >"$NVML/0"
    echo 'GPU-b 0 40960 1a' >"$NVML/1"
    ln -s /dev/full "$CGSCHED_GPU_ROOT/dev/nvidia1"
    ln -s /dev/random "$CGSCHED_GPU_ROOT/dev/nvidia0"
    settings 'cpus = 32'
}

# Prints what CUDA is told, then the nodes that open without that being in the environment.
REPORT='printf "[%s]" "${CUDA_VISIBLE_DEVICES-unset}"; unset CUDA_VISIBLE_DEVICES
    for n in 0 1; do if head -c0 "$CGSCHED_GPU_ROOT/dev/nvidia$n" 2>>denied; then printf " $n"; fi; done'

needs_filter() {
    ((EUID == 0)) || skip "attaching a device filter takes root"
}

# hold OPTION...: a task that runs until it is cancelled; prints its id once it runs.
hold() {
    local id
    id=$(cgsched submit "$@" -- sleep 999)
    wait_for_state "$id" running
    echo "$id"
}

# compute MEBIBYTES LOAD: a shell line that uses the first card until it is ended.
compute() {
    echo "echo \$\$ $1 $2 >>'$NVML/0.pids'; exec sleep 999"
}

# given OPTION...: the GPUs that such a task gets.
given() {
    cgsched run "$@" -- printenv CGSCHED_GPUS
}

# pool KEY: that key of each GPU.
pool() {
    cgsched resources --json | jq -r "[.gpus[].$1] | join(\" \")"
}

pool_is() {
    [[ $(pool "$1") == "$2" ]]
}

# holds ID JQ-CONDITION
holds() {
    cgsched show --json "$1" | jq -e "$2" >/dev/null
}
