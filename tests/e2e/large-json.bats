#!/usr/bin/env bats
# --json prints results and logs of any size, a piece at a time.
# shellcheck disable=SC2016 # the tasks' shells expand these variables

load helpers

# in_40_mb COMMAND...: runs it with that much address space.
in_40_mb() {
    (ulimit -v 40000 && exec "$@")
}

# as_replacements COUNT PREFIX SUFFIX: the checksum of COUNT times U+FFFD between two texts.
as_replacements() {
    { printf %b "$2" && yes $'\xef\xbf\xbd' | tr -d '\n' | head -c $((3 * $1)) && printf %b "$3"; } | cksum
}

@test "fetch --json and logs --json print more than the client's memory holds" {
    [[ -z ${SANITIZE:-} ]] || skip "AddressSanitizer reserves terabytes of addresses"
    local size=16000000
    cgsched submit --shell "head -c $size /dev/zero | tee \$CGSCHED_RESULT"
    cgsched wait 1
    local members
    members="\"id\": 1, \"size\": $size, \"checksum\": \"$(field 1 result.checksum)\""
    equal "$(in_40_mb cgsched fetch --json 1 | cksum)" \
        "$(as_replacements "$size" "[\n{$members, \"data\": \"" '"}\n]\n')"
    equal "$(in_40_mb cgsched logs --json 1 | cksum)" \
        "$(as_replacements "$size" '[\n{"id": 1, "attempt": 1, "stdout": "' '"}\n]\n')"
}

@test "a character that lies across two pieces is printed whole" {
    # The line has an odd length, so the pieces end at every place in it.
    local line=$'a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80\xe2\x80\xae\xf0\x9f\x98"\x7f\xc2\x85\x80\x01'
    local bad=$'\xef\xbf\xbd'
    local escaped=$'a\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80''\u202e'$bad$bad$bad'\"\u007f\u0085'$bad'\u0001\n'
    { yes "$line" | head -n 140000 && printf '\xe2\x82'; } >text
    { yes "$escaped" | head -n 140000 | tr -d '\n' && echo "$bad$bad\"}"; } >expected
    cgsched submit --shell 'tee $CGSCHED_RESULT <text'
    cgsched fetch --json 1 | LC_ALL=C sed -n 's/^{.*"data": "//p' | cmp - expected
    cgsched logs --json 1 | LC_ALL=C sed -n 's/^{.*"stdout": "//p' | cmp - expected
}

@test "an empty result and an empty log are empty strings" {
    cgsched submit true
    equal "$(cgsched fetch --json 1 | jq -c '.[] | [.size, .data]')" '[0,""]'
    equal "$(cgsched logs --json --both 1 | jq -c '.[] | [.stdout, .stderr]')" '["",""]'
}
