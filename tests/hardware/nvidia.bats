# shellcheck disable=SC2016 # the tasks' shells expand these
# Real NVIDIA GPUs, which nothing else may be using: `make test-gpu`, as root.

load ../e2e/helpers

setup() {
    scheduler_setup
    nvidia-smi -L >/dev/null || skip "this machine has no NVIDIA GPU"
    USE_CUDA=(python3 "$BATS_TEST_DIRNAME/use-cuda.py")
    UUIDS=$(nvidia-smi --query-gpu=uuid --format=csv,noheader)
    COUNT=$(wc -l <<<"$UUIDS")
}

@test "discovery agrees with nvidia-smi" {
    equal "$(cgsched resources --json | jq -r '.gpus[] | "\(.uuid), \(.name), \(.memory / 1048576 | floor)"')" \
        "$(nvidia-smi --query-gpu=uuid,name,memory.total --format=csv,noheader,nounits)"
}

@test "CUDA finds the GPU that the task was given, and no other without its variable" {
    run -0 cgsched run --gpus 1 -- "${USE_CUDA[@]}"
    equal "$output bpf" "$(field 1 'gpus[0]') $(field 1 enforced.gpu)"
    run -0 cgsched run --gpus 1 -- env -u CUDA_VISIBLE_DEVICES "${USE_CUDA[@]}"
    equal "$output" "$(field 2 'gpus[0]')"
}

@test "a task without --gpus cannot use one, whatever its environment" {
    run -0 cgsched run -- env CUDA_VISIBLE_DEVICES=0 "${USE_CUDA[@]}"
    equal "$output" ""
    run -1 cgsched run --shell -- 'head -c0 /dev/nvidia[0-9]*'
    contains "$output" "Operation not permitted"
}

@test "shares compute on one GPU together, and are not foreign to each other" {
    cgsched submit --gpus 0.5 -- "${USE_CUDA[@]}" first
    wait_for_file first
    crash_daemon
    cgsched submit --gpus 0.5 -- "${USE_CUDA[@]}" second
    wait_for_file second
    equal "$(cgsched logs 2)" "$(cgsched logs 1)"
    equal "$(cgsched resources --json | jq '[.gpus[].foreign] | any')" false
}

@test "a GPU that is in use outside is passed over until it is free" {
    background "${USE_CUDA[@]}" outside
    wait_for_file outside
    cgsched submit --gpus "$COUNT" -- true
    run -124 cgsched wait --timeout 2s 1
    equal "$(cgsched resources --json | jq '[.gpus[] | select(.foreign)] | length')" 1
    kill "$(<outside)"
    cgsched wait --timeout 1m 1
}

@test "a leaked process has let go of the GPU before the next task starts" {
    cgsched submit --gpus "$COUNT" -- sh -c \
        'setsid "$@" leaked & until [ -s leaked ]; do sleep 0.1; done' sh "${USE_CUDA[@]}"
    run -0 cgsched run --gpus "$COUNT" -- nvidia-smi --query-compute-apps=pid --format=csv,noheader
    equal "$output" ""
    equal "$(outcome 1)" "done exit"
}
