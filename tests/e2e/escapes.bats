#!/usr/bin/env bats
# Users' text must not steer the terminal of whoever reads about it. Only `logs`, `fetch` and a
# CSV that goes to a file or pipe keep the bytes as they are.
# shellcheck disable=SC2016

load helpers

# ESC, BEL, CR, backspace, DEL, the one-byte and UTF-8 forms of CSI, and a right-to-left override.
CODES=$'a\e[31m\a\r\b\x7f\x9b\xc2\x9b\xe2\x80\xaez'
# The same for what must be UTF-8.
VALID=${CODES/$'\x7f\x9b'/$'\x7f'}

# is_harmless ARGUMENT...: cgsched prints something, and none of those codes, on either stream.
is_harmless() {
    cgsched "$@" >printed 2>&1 </dev/null || true
    [[ -s printed ]]
    if LC_ALL=C grep -aP '[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\x9b]|\r.|\xe2\x80\xae' printed | cat -v | grep .; then
        echo "raw codes from: cgsched $*" | cat -v
        return 1
    fi
}

@test "no command prints the control characters of names, commands or messages" {
    mkdir "$CODES"
    cgsched start --resource "$VALID=2"
    cgsched submit -n "$VALID" -g "$VALID" --key "$VALID" --resource "$VALID=1" --cwd "$CODES" \
        -o "$CODES" --grid "v=$CODES" --shell "echo '$CODES' {v} >&2; exit 1"
    cgsched submit --after 1 -n "$VALID" -- true
    cgsched submit -- "./$CODES/missing"
    cgsched submit --hold -g "$VALID" -n "$VALID{}" -a 1-9 -- echo "$CODES"
    cgsched submit --cpus 0 -n "$VALID" --resource "$VALID=2" -- sleep 1000
    cgsched submit --cpus 0 --resource "$VALID=1" -- true
    run -1 cgsched wait 1-3
    wait_for_state 13 running

    local command
    for command in list 'list --all' 'show '{1,2,3,4,14} dag 'dag --dot' resources metrics \
        'wait 1-3' 'fetch 2' 'fetch 3' 'logs 3' \
        {list,'show 1',resources,metrics,report,'logs 1'}' --json'; do
        # shellcheck disable=SC2086 # the words are arguments
        is_harmless $command
    done
    is_harmless completions --for -- show ''
    is_harmless submit --dry-run -a 1-2 -- echo "$CODES"
    is_harmless submit --key "$VALID" --cpus "$CODES" -- true
    is_harmless wait --group "x$VALID"
    is_harmless "$CODES"
    is_harmless cancel 4-14
}

@test "nor those of an actor's answer that breaks its protocol" {
    cgsched actor start failing --protocol json -- sh -c \
        'while read -r _; do printf "%s\n" "$0"; done' "$CODES"
    is_harmless call failing 1
    contains "$(<printed)" '\x1b[31m'
    is_harmless show 2
    is_harmless actor list
    is_harmless actor start "$CODES" -- cat
}

@test "metrics spells control characters out, within the format's own escapes" {
    cgsched start --resource $'a\e[31m"b=2'
    contains "$(cgsched metrics)" 'cgsched_resource_units{name="a\\x1b[31m\"b"} 2'
}
