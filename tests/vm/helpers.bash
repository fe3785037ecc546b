# For the tests that run in the guest. Its users are alice (also in the group lab), bob, and carol
# (also in the group admins). Commands are the installed ones.

if ! grep -qw guest-test /proc/cmdline; then
    echo "these tests change the whole system: run them with 'make test-vm'" >&2
    exit 1
fi

bats_require_minimum_version 1.5.0
# shellcheck source=../e2e/json.bash
source "${BASH_SOURCE[0]%/*}/../e2e/json.bash"
export PATH=/usr/local/bin:/usr/sbin:/usr/bin
export WITNESS=/dev/ttyS3 WITNESSED=/src/witnessed

# as USER COMMAND...: with that user's groups, home and nothing else of ours; not a login.
as() {
    local user=$1
    shift
    setpriv --reuid "$user" --regid "$user" --init-groups \
        env --ignore-environment --chdir="/home/$user" HOME="/home/$user" PATH="$PATH" "$@" 3>&-
}

# logged_in USER SHELL-LINE: in a login session, with that user's systemd and bus.
logged_in() {
    runuser --login "$1" --command "$2" 3>&-
}

# until_true COMMAND...: waits for it to succeed, for a minute at most.
until_true() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "never became true: $*" >&2
            return 1
        fi
        sleep 0.1
    done
}

# start_service [SETTINGS-LINE...]
start_service() {
    mkdir -p /etc/cgsched
    printf '%s\n' "$@" >/etc/cgsched/cgsched.conf
    systemctl start cgsched.service
}

# Ends every task, and leaves the machine as if the service had never run.
remove_service() {
    systemctl stop cgsched.socket cgsched.service cgsched-keeper.service
    systemctl reset-failed
    rm -rf /etc/cgsched /run/cgsched /var/lib/cgsched
}

# same ACTUAL EXPECTED
same() {
    [[ $1 == "$2" ]] && return
    printf 'expected: %s\n  actual: %s\n' "$2" "$1" >&2
    return 1
}

# record USER ID JQ-FILTER
record() {
    if [[ $3 == .* ]]; then
        json_value "$(as "$1" cgsched show --json "$2")" "${3#.}"
    else
        as "$1" cgsched show --json "$2" | jq -r "$3"
    fi
}

# is_in_state USER ID STATE
is_in_state() {
    [[ $(record "$1" "$2" .state) == "$3" ]]
}

# follow_manual TEXT [SED-SCRIPT]: runs the block of commands that has the text, in the page $MANUAL
# of docs/ or else in the administrator's guide.
follow_manual() {
    local block
    block=$(awk -v RS='```' -v text="$1" 'sub(/^sh\n/, "") && index($0, text)' \
        "/src/docs/${MANUAL:-guides/administration.md}" | sed -e 's/sudo //g' -e "${2:-}")
    [[ -n $block ]]
    bash -ec "$block"
}

# Bats shows this only for a test that fails.
show_journal() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || journalctl --no-pager --lines 25 --output cat
}
