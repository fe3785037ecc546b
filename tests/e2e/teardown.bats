#!/usr/bin/env bats
# What the teardown reports, and which of a sanitizer's messages fail a test at its end. Most processes
# run unseen, so nothing else would notice a fault in them.
# shellcheck disable=SC2016 # eval expands this

load helpers

# Runs the teardown, and then removes what it found.
early_teardown() {
    local status=0
    scheduler_teardown || status=$?
    rm -f "$BATS_TEST_TMPDIR"/sanitizer.*
    return "$status"
}

# is_found STATEMENTS SANITIZER: a program with that fault fails the test, though nobody watches it.
is_found() {
    printf '#include <stdlib.h>\nint main(void) { %s return 0; }\n' "$1" |
        cc -fsanitize=address,undefined -x c -o faulty -
    ./faulty 2>/dev/null || true
    run -1 early_teardown
    contains "$output" "$2"
}

@test "a sanitizer's finding fails the test, and is shown" {
    [[ -n ${SANITIZE:-} ]] || skip "it takes the sanitizers' libraries; make test-sanitize runs it"
    is_found 'for (int i = 0; i < 9; i++) { void *volatile p = malloc(9); }' LeakSanitizer
    is_found 'char *p = malloc(9); free(p); *p = 0;' AddressSanitizer
    is_found 'volatile int i = 2147483647; i++;' UndefinedBehaviorSanitizer
}

@test "a process that is killed during its leak check fails no test" {
    echo '==8==Unable to get registers from thread 7.' >"$BATS_TEST_TMPDIR/sanitizer.7"
    early_teardown
}

@test "a test that has not completed shows the processes that it left" {
    cgsched submit --shell 'exec sleep 987'
    wait_until eval '[[ $(show_processes) == *" sleep 987"* ]]'
    run -0 early_teardown
    contains "$output" 'sleep 987'
    lacks "$(show_processes)" 'sleep 987'
}
