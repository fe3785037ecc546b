# What `make bench-vm` hands to the guest, which runs only bats files.

export BATS_TEST_TIMEOUT=900

@test "the sweep is measured with all controllers" {
    run python3 -B "$BATS_TEST_DIRNAME/guest.py"
    printf '# %s\n' "${lines[@]}" >&3
    ((status == 0))
}

@test "the sampler is measured with all controllers" {
    ROUNDS=1 run python3 -B "$BATS_TEST_DIRNAME/main.py" sampling
    printf '# %s\n' "${lines[@]}" >&3
    ((status == 0))
}
