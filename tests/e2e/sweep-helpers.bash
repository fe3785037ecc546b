# What the tests of sweeps share; a file has `load sweep-helpers` after `load helpers`.
# shellcheck disable=SC2154 # run sets $stderr

# commands ARG...: the arguments of each task of a dry run, as "a b|c d|".
commands() {
    cgsched submit --dry-run --json "$@" | jq -j '.[] | (.argv[1:] | join(" ")) + "|"'
}

# table CONTENTS: the commands for a table with the columns lr and name.
table() {
    printf '%b' "$1" >table.csv
    commands --table table.csv -- echo '{lr}' '{name}'
}

# warns TEXT ARG...: the submit is accepted, with a warning that has the text.
warns() {
    run -0 --separate-stderr cgsched submit --dry-run "${@:2}"
    contains "$stderr" "$1"
}

# is_silent ARG...: the submit is accepted without a warning.
is_silent() {
    [[ -S $CGSCHED_DIR/socket ]] || start_quietly
    run -0 --separate-stderr cgsched submit --dry-run "$@"
    equal "$stderr" ""
}

# refuses TEXT ARG...
refuses() {
    run -2 cgsched submit "${@:2}"
    contains "$output" "$1"
}
