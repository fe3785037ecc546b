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

@test "a C program builds against the installed library with pkg-config, and runs a task" {
    in_source install PREFIX="$PWD/prefix"
    read -ra flags < <(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs cgsched)
    cc -std=c99 -pedantic -Wall -Wextra -Werror "$BATS_TEST_DIRNAME/client.c" "${flags[@]}" -o client
    run -0 env LD_LIBRARY_PATH=prefix/lib PATH="$PWD/prefix/bin:/usr/bin:/bin" ./client
    equal "$(cgsched logs "$output")" "from C"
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
