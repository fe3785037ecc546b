# For the tests of the tarball and the wheel, which are in $DIST.

load ../e2e/helpers

MAIN_JOB_PRINTS=$'sum 30\nruns 1\nsurvivors 0\nsbatch hello\ntop 1'
EXAMPLE_PRINTS=$'best 3000000\ncounter 6'
export MAIN_JOB_PRINTS EXAMPLE_PRINTS

# The current folder is all that a root sees of this machine.
setup() {
    scheduler_setup
    cp "$DIST"/*.tar.gz "$DIST"/*.whl "$BATS_TEST_DIRNAME"/{main-job,example.py} .
    cc -D_GNU_SOURCE -static -o confine "$SOURCE_ROOT/tests/container/confine.c"
    chmod -R a+rX .
}

# as_user RELEASE PACKAGES SCRIPT: runs it in that root as in a container, as nobody. The name of
# the home has a space.
as_user() {
    "$SOURCE_ROOT/tools/in-debian" "$1" "$2" env -i PATH=/usr/bin:/bin HOME='/tmp/my home' \
        ./confine bash -euc "mkdir \"\$HOME\"; $3"
}

# as_root RELEASE PACKAGES SCRIPT: the same with cgroups and io_uring.
as_root() {
    "$SOURCE_ROOT/tools/in-debian" "$1" "$2" env -i PATH=/usr/bin:/bin HOME=/tmp bash -euc "$3"
}
