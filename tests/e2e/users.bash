# For tests of a shared scheduler with several users; such a file has `load users` too.
# shellcheck disable=SC2034 # the tests use these

ANN=60001 BOB=60002 LAB=60100

teardown() {
    local failed=0
    scheduler_teardown || failed=1
    [[ -z ${PUBLIC:-} ]] || rm -rf "$PUBLIC"
    return "$failed"
}

# share SETTING...: starts a shared scheduler, in a folder that other users can reach.
share() {
    ((EUID == 0)) || skip "a shared scheduler takes root"
    PUBLIC=$(mktemp -d /tmp/cgsched-test.XXXXXX)
    chmod 1777 "$PUBLIC"
    cp "$(command -v cgsched)" "$PUBLIC/cgsched"
    cd "$PUBLIC" || return
    CGSCHED_DIR=$PUBLIC/scheduler
    settings "$@"
    cgschedd --shared --dir "$CGSCHED_DIR" --background 3>&-
}

# as UID ARG...: runs cgsched as that user.
as() {
    setpriv --reuid "$1" --regid "$1" --clear-groups "$PUBLIC/cgsched" "${@:2}"
}

# in_lab UID ARG...: the same, as a member of the group $LAB.
in_lab() {
    setpriv --reuid "$1" --regid "$1" --groups "$LAB" "$PUBLIC/cgsched" "${@:2}"
}

# gated_as UID [OPTION...]: as `gated`, for that user.
gated_as() {
    as "$1" submit "${@:2}" --shell "$BEGIN; $GATE"
}
