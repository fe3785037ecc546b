# Runs the script of `make gpu-check` on stand-ins, from a copy of its folder.

load ../e2e/helpers
load ../e2e/gpus

prepare() {
    echo 'GPU-0123abcd-0000-1111-2222-333344445555 1 16384 1a' >"$NVML/0"
    echo 'GPU-fedc9876-6666-7777-8888-9999aaaabbbb 0 16384 3b' >"$NVML/1"
    export CUDA_LIBRARY=$BUILD_DIR/tests/standins/cuda.so
    cp -r "$BUILD_DIR/gpu-check" copy
}

@test "the folder is under 50 MiB, and needs only glibc" {
    prepare
    (($(du -sm copy | cut -f1) < 50))
    run -0 ldd copy/cgsched copy/cgschedd copy/cgsched-keeper copy/cuda-probe
    contains "$output" "copy/lib/libsqlite3"
    equal "$(grep ' => ' <<<"$output" | grep -vE 'copy/lib/|lib(c|m|dl|rt|pthread|resolv)\.so')" ""
}

@test "every check passes, or says why it is skipped" {
    needs_filter
    prepare
    run -0 copy/check
    contains "$output" "17 passed, 0 failed, 4 skipped"
    contains "$output" "# SKIP no card is in MIG mode"
}

@test "without a GPU it says so, and fails" {
    prepare
    rm "$NVML"/?
    run -1 copy/check
    contains "$output" "Bail out! It takes an NVIDIA GPU"
}
