# A real terminal for a test: tmux, on a socket of its own.

load ../e2e/helpers

needs() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
}

terminal() {
    tmux -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null -u "$@" 3>&-
}

# open_terminal COLUMNS LINES COMMAND...
open_terminal() {
    needs tmux
    terminal new-session -d -x "$1" -y "$2" env "PATH=$PATH" "HOME=$BATS_TEST_TMPDIR" LC_ALL=C.UTF-8 "${@:3}"
}

screen() {
    terminal capture-pane -p
}

shows() {
    screen | grep -Eq -- "$1"
}

hides() {
    ! shows "$1"
}

# see PATTERN: waits until a line of the screen matches.
see() {
    wait_until shows "$1"
}

press() {
    terminal send-keys "$@"
}

type_text() {
    terminal send-keys -l -- "$1"
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || screen 2>/dev/null || true
    terminal kill-server 2>/dev/null || true
    scheduler_teardown
}
