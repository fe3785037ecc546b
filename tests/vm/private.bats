# shellcheck disable=SC2016 # the guest's shells expand these
# An ordinary user's own scheduler on a systemd machine: over SSH, and as a user unit.

load helpers

setup_file() {
    as bob sh -c 'mkdir -p .ssh && ssh-keygen -q -t ed25519 -N "" -f .ssh/id_ed25519 &&
        cp .ssh/id_ed25519.pub .ssh/authorized_keys'
    mkdir -p /run/sshd
    systemd-run --quiet --unit test-sshd --property Type=notify \
        /usr/sbin/sshd -D -o ListenAddress=127.0.0.1 -o KexAlgorithms=curve25519-sha256
}

teardown_file() {
    systemctl stop test-sshd
}

teardown() {
    show_journal
    loginctl disable-linger bob
    loginctl terminate-user bob || true
    systemctl stop "user-$(id -u bob).slice"
    rm -rf /home/bob/.local /home/bob/*
}

over_ssh() {
    as bob ssh -n -o StrictHostKeyChecking=no -o LogLevel=error 127.0.0.1 "$1"
}

@test "an SSH login gets working limits with no set-up, and a warning about logging out" {
    run -0 over_ssh 'cgsched run --cpus 0.5 --mem 20M -- tail /dev/zero; cgsched show --json 1 >record'
    grep enable-linger <<<"$output"
    same "$(jq -r '"\(.reason) \(.enforced.cpu) \(.enforced.memory)"' /home/bob/record)" \
        "oom cgroup cgroup"
}

@test "root's own keeper keeps its protection from the OOM killer, which its tasks shed" {
    export CGSCHED_DIR=$BATS_TEST_TMPDIR/scheduler
    choom -n -100 cgsched start 3>&-
    scores="$(cgsched run cat /proc/self/oom_score_adj)"
    scores+=" $(<"/proc/$(cgsched info --json | jq .keeper_pid)/oom_score_adj")"
    cgsched halt
    same "$scores" "0 -100"
}

@test "with linger there is no warning, and the queue outlives the login" {
    loginctl enable-linger bob
    run -0 over_ssh 'cgsched submit --shell -- "until [ -e go ]; do sleep 0.2; done" &&
        cgsched submit --after 1 -- touch finished'
    same "$output" $'1\n2'
    # As logind does at logout where KillUserProcesses is on.
    for session in $(loginctl show-user bob --value --property Sessions); do
        loginctl terminate-session "$session"
    done
    touch /home/bob/go
    until_true test -e /home/bob/finished
}

@test "the user bus starts the user's units, which the command line then shares" {
    loginctl enable-linger bob
    same "$(logged_in bob 'python3 /src/tests/vm/bus-client.py user')" bob
    run -0 --separate-stderr logged_in bob 'set -e
        busctl --user call org.cgsched.Scheduler1 /org/cgsched/Scheduler1 org.cgsched.Scheduler1 \
            Submit "a{sv}" 3 argv s "until [ -e go ]; do sleep 0.2; done; exit 9" shell b true cwd s ~
        systemctl --user restart cgsched
        cgsched show --json 2 >running
        touch go
        cgsched wait 2 || cgsched show --json 2 >ended'
    jq -e '.state == "running" and (.cgroup | contains("/cgsched-keeper.service/"))' /home/bob/running
    jq -e '.exit_code == 9' /home/bob/ended
}

@test "the user's socket starts the daemon" {
    run -0 --separate-stderr logged_in bob 'systemctl --user start cgsched.socket &&
        cgsched info --json | jq .pid && systemctl --user show --value --property MainPID cgsched'
    same "${lines[0]}" "${lines[1]}"
}

@test "systemctl --user reload applies the user's settings" {
    run -0 --separate-stderr logged_in bob 'systemctl --user start cgsched &&
        mkdir -p .config/cgsched && echo "cpus = 5" >.config/cgsched/cgsched.conf &&
        systemctl --user reload cgsched && cgsched resources --json | jq .cpus.total'
    rm -r /home/bob/.config/cgsched
    same "$output" 5
}
