# --tmp, and --io-max and --io-weight without their controller. With it: tests/vm/io.bats.
# shellcheck disable=SC2016 # tasks expand their own scripts

load helpers

FILL='echo data >"$TMPDIR/file"; echo "$TMPDIR" >where'

needs_no_io_controller() {
    [[ $(cgsched info --json | jq -r .enforced.io) == none ]] || skip "tasks have the io controller"
}

@test "each attempt gets an empty, private TMPDIR, which is removed at its end" {
    TMPDIR=$PWD cgsched submit --tmp --retries 1 --retry-delay 0 --shell \
        'stat -c %a "$TMPDIR" >>seen; ls -A "$TMPDIR" >>seen; echo "$TMPDIR" >>all; : >"$TMPDIR/x"; false'
    run -1 cgsched wait 1
    equal "$(xargs <seen) $(sort -u all | wc -l) $(field 1 tmp)" "700 700 2 true"
    while read -r folder; do
        wait_until test ! -e "$folder"
    done <all
}

@test "the TMPDIR goes after a cancel and a halt, and stays while the task runs" {
    cgsched submit --tmp --shell "$FILL; sleep 999"
    wait_for_file where
    crash_daemon
    state_is 1 running
    equal "$(<"$(<where)/file")" data
    cgsched cancel 1
    wait_until test ! -e "$(<where)"

    rm where
    cgsched submit --tmp --shell "$FILL; sleep 999"
    wait_for_file where
    cgsched halt --force
    wait_until test ! -e "$(<where)"
}

@test "the TMPDIR goes if the task ends while no daemon runs" {
    mkfifo gate
    cgsched submit --tmp --shell "$FILL; read -r _ <gate"
    wait_for_file where
    pid=$(field 1 pid)
    crash_daemon
    echo >gate
    wait_until is_gone "$pid"
    [[ -e $(<where)/file ]]
    cgsched wait 1
    wait_until test ! -e "$(<where)"
}

@test "a TMPDIR that a crash left after the task's end was stored goes at the next start" {
    cgsched run --tmp --shell "$FILL"
    wait_until test ! -e "$(<where)"
    crash_daemon
    mkdir -p "$(<where)/left"
    cgsched info
    wait_until test ! -e "$(<where)"
}

@test "deep and read-only folders are removed, and no link is followed" {
    mkdir kept
    echo precious >kept/file
    cgsched run --tmp --bash 'echo "$TMPDIR" >where; ln -s "$PWD/kept" "$TMPDIR/link"; cd "$TMPDIR"
        mkdir -p "$(printf "d/%.0s" {1..200})" shut/in; : >shut/in/file; chmod 500 shut/in; chmod 0 shut .'
    wait_until test ! -e "$(<where)"
    equal "$(<kept/file)" precious
}

@test "a task that a task submits does not inherit its TMPDIR, but a TMPDIR of the user's passes" {
    cgsched run --tmp --shell 'cgsched submit --detach --shell "echo \${TMPDIR:-unset}"'
    cgsched wait 2
    equal "$(cgsched logs 2)" unset
    equal "$(TMPDIR=/var/tmp cgsched run printenv TMPDIR)" /var/tmp
    run -0 cgsched submit --tmp -e TMPDIR=/var/tmp true
    contains "$output" "--tmp has no effect beside -e TMPDIR"
}

@test "without the io controller, submit and set warn, and the record says that nothing holds it" {
    needs_no_io_controller
    run -0 cgsched submit --io-max 10M sleep 999
    contains "$output" "--io-max is not enforced here, as tasks have no io controller"
    run -0 cgsched set --io-weight 50 1
    contains "$output" "--io-weight is not enforced here"
    equal "$(field 1 enforced.io) $(field 1 enforced.io_weight)" "none none"
    equal "$(field 1 limits.io_max) $(field 1 limits.io_weight)" "10485760 50"
}

@test "without the io controller, strict refuses both" {
    needs_cgroups "with strict, no scheduler starts without them"
    settings "strict = yes"
    needs_no_io_controller
    for flag in --io-max=10M --io-weight=50; do
        run -2 cgsched submit "$flag" true
        contains "$output" "no io controller, and the settings say 'strict = yes'"
    done
}

@test "a rate that would stall the file system, and a weight out of range, are refused" {
    run -2 cgsched submit --io-max 4K true
    contains "$output" "give at least 1M"
    run -2 cgsched submit --io-weight 10001 true
    contains "$output" 10000
}
