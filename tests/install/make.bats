# `make install`, `make uninstall` and `make demo`, as a new user meets them.

load ../e2e/helpers

in_source() {
    make -s -C "$SOURCE_ROOT" BUILD="$(realpath --relative-to="$SOURCE_ROOT" "$BUILD_DIR")" "$@"
}

@test "DESTDIR holds everything and is named by nothing; uninstall leaves no file" {
    in_source install DESTDIR="$PWD/a stage" PREFIX=/opt/queue
    equal "$(ls 'a stage') $(ls 'a stage/opt')" "opt queue"
    grep -x 'ExecStart=/opt/queue/bin/cgschedd .*' 'a stage/opt/queue/lib/systemd/system/cgsched.service'
    run -1 grep -rIlE 'a stage|@[A-Z]+@' 'a stage'
    in_source uninstall DESTDIR="$PWD/a stage" PREFIX=/opt/queue
    equal "$(find 'a stage' ! -type d -o -name cgsched)" ""
}

@test "the programs, the manual and the Debian package all have the Makefile's version" {
    version=$(sed -n 's/^VERSION := //p' "$SOURCE_ROOT/Makefile")
    equal "$(cgsched --version), $(cgschedd --version)" "cgsched $version, cgschedd $version"
    equal "$(cgsched info --json | jq -r .version)" "$version"
    contains "$(<"$BUILD_DIR/man/cgsched.1")" "cgsched $version"
    contains "$(head -n 1 "$SOURCE_ROOT/debian/changelog")" "cgsched ($version) "
}

@test "Slurm's commands work from an installation that was moved, and are not beside cgsched" {
    in_source install PREFIX="$PWD/prefix"
    mv prefix moved
    test ! -e moved/bin/sbatch
    equal "$(moved/bin/cgsched slurm-path)" "$PWD/moved/libexec/cgsched/slurm"
    moved/libexec/cgsched/slurm/sbatch --wait --wrap 'command -v srun'
    equal "$(<slurm-1.out)" "$PWD/moved/libexec/cgsched/slurm/srun"
}

@test "a C program builds against the installed library with pkg-config, and runs a task" {
    in_source install PREFIX="$PWD/prefix"
    read -ra flags < <(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs cgsched)
    cc -std=c99 -pedantic -Wall -Wextra -Werror "$BATS_TEST_DIRNAME/client.c" "${flags[@]}" -o client
    run -0 env LD_LIBRARY_PATH=prefix/lib PATH="$PWD/prefix/bin:/usr/bin:/bin" ./client
    equal "$(cgsched logs "$output")" "from C"
}

# shellcheck disable=SC2016 # the task expands its own script
@test "the installed Python package runs commands and functions, and uninstall takes its bytecode" {
    in_source install PREFIX="$PWD/prefix"
    run -0 env -u PYTHONDONTWRITEBYTECODE PATH=/usr/bin:/bin PYTHONPATH=prefix/share/cgsched/python python3 -c '
import cgsched
with cgsched.Executor() as pool:
    print(pool.submit(int, pool.submit("echo 42 >$CGSCHED_RESULT")).result())'
    equal "$output" 42
    cgsched halt
    in_source uninstall PREFIX="$PWD/prefix"
    equal "$(find prefix ! -type d)" ""
}

@test "installed from a clone, it works once the clone is gone" {
    git -C "$SOURCE_ROOT" rev-parse HEAD || skip "the source is not a git checkout"
    git clone --quiet --depth 1 "file://$SOURCE_ROOT" clone
    make -s -C clone -j"$(nproc)" install PREFIX="$PWD/prefix" CFLAGS=-O0
    rm -rf clone

    PATH=$PWD/prefix/bin:/usr/bin:/bin
    cgsched submit --array 1-3 --shell -- 'echo {} >part-{}'
    equal "$(cgsched run --after 1-3 -- cat part-1 part-2 part-3)" $'1\n2\n3'
    equal "$(readlink "/proc/$(cgsched info --json | jq .keeper_pid)/exe")" \
        "$PWD/prefix/libexec/cgsched/cgsched-keeper"
}

@test "the demonstration runs" {
    run -0 in_source demo
    contains "$output" "Processes that survived: 0"
}
