# What the build says of libraries that are missing or too old.

load ../e2e/helpers

@test "a library that is too old is named with both versions, and nothing is compiled" {
    mkdir old
    printf 'Name: liburing\nDescription:\nVersion: 0.7\n' >old/liburing.pc
    run -2 env PKG_CONFIG_PATH="$PWD/old" make -s -C "$SOURCE_ROOT" BUILD="$PWD/build"
    contains "$output" "liburing is too old; it needs version 2.1 or later, and this machine has 0.7"
    lacks "$output" sqlite3
    [[ ! -e build/obj ]]
}

@test "every missing library is named at once" {
    run -1 env PKG_CONFIG_LIBDIR="$PWD" "$SOURCE_ROOT/tools/check-libraries"
    contains "$output" "jansson is missing"
    contains "$output" "sqlite3 is missing"
    contains "$output" "'make setup' installs"
}

@test "the README gives the versions that the build asks for" {
    readme=$(tr '\n' ' ' <"$SOURCE_ROOT/README.md")
    run -0 sed -n 's/^ *need //p' "$SOURCE_ROOT/tools/check-libraries"
    ((${#lines[@]} > 0))
    for line in "${lines[@]}"; do
        contains "$readme" "$line"
    done
}

@test "packages have their names on Fedora and RHEL" {
    run -0 "$SOURCE_ROOT/tools/install-packages" --rpm-names gcc libc6-dev libbpf-dev libsqlite3-dev \
        libsystemd-dev libinih-dev procps
    equal "$(xargs <<<"$output")" "gcc glibc-devel libbpf-devel sqlite-devel systemd-devel inih-devel procps-ng"
}
