# shellcheck disable=SC2016 # the root's shell expands these
# The tarball of `make dist`, in roots that have nothing but Debian's essential packages.

load helpers

UNPACK_AND_WORK='tar -xf cgsched-*.tar.gz -C "$HOME"; mv "$HOME"/cgsched-* "$HOME/moved"
    PATH=$HOME/moved/bin:$PATH ./main-job'

runs_in() {
    run -0 --separate-stderr as_user "$1" '' "$UNPACK_AND_WORK"
    equal "$output" "$MAIN_JOB_PRINTS"
    run -0 --separate-stderr as_root "$1" '' "$UNPACK_AND_WORK"
    equal "$output" "$MAIN_JOB_PRINTS"
}

@test "in a bare Debian 11 it works for an ordinary user in a container, and for root" {
    runs_in bullseye
}

@test "in a bare Debian 13 it works for an ordinary user in a container, and for root" {
    runs_in trixie
}

@test "its programs need no library but glibc, and nothing newer than 2.31" {
    tar -xf cgsched-*.tar.gz --one-top-level=tree --strip-components=1
    programs=(tree/bin/cgsched* tree/libexec/cgsched/cgsched-* tree/lib/libcgsched.so.1)
    objdump -p "${programs[@]}" >headers
    equal "$(awk '$1 == "NEEDED" { print $2 }' headers | grep -vE '^(lib(c|m|dl|rt|pthread)\.so|ld-linux)')" ""
    newest=$(grep -o 'GLIBC_[0-9A-Z_.]*' headers | sort -uV | tail -n 1)
    [[ $newest =~ ^GLIBC_2\.([0-9]+)$ ]]
    ((BASH_REMATCH[1] <= 31))
}

@test "a C program builds against it where it was unpacked" {
    tar -xf cgsched-*.tar.gz --one-top-level=tree --strip-components=1
    read -ra flags < <(PKG_CONFIG_PATH=tree/lib/pkgconfig pkg-config --cflags --libs cgsched)
    cc "$SOURCE_ROOT/tests/install/client.c" "${flags[@]}" -o client
    run -0 env LD_LIBRARY_PATH=tree/lib PATH=/usr/bin:/bin ./client
    equal "$(tree/bin/cgsched logs "$output")" "from C"
}

@test "each bundled library is credited, and those under the LGPL come with their source" {
    tar -xf cgsched-*.tar.gz --one-top-level=tree --strip-components=1
    cd tree/share/doc/cgsched
    equal "$(cut -d' ' -f1 licenses/VERSIONS | sort | xargs)" \
        'jansson libbpf libcap2 libcsv libinih libunistring liburing ncurses sqlite3 systemd xxhash'
    sources=$(tar -tf "$DIST"/*-sources.tar)
    while read -r name version; do
        [[ -s licenses/$name.copyright ]]
        if [[ $name =~ ^(libcsv|libunistring|systemd)$ ]]; then
            contains "$sources" "sources/${name}_$version.dsc"
        fi
    done <licenses/VERSIONS
    contains "$sources" /daemon/main.c
    contains "$(<NOTICE)" "$(basename "$DIST"/*-sources.tar)"
}
