# shellcheck disable=SC2016,SC2154 # the tasks' shells expand these; bats sets $stderr
# How logins and the shared service's tasks bear on each other. The administrator's commands are
# taken from the manual.

load helpers

teardown() {
    show_journal
    remove_service
    loginctl disable-linger alice
    systemctl revert user.slice
    systemctl set-property --runtime user.slice DevicePolicy=auto DeviceAllow=
    rm -rf /etc/security/limits.d/test.conf /home/alice/* /dev/shm/of-* /dev/test-gpu
    if [[ -e /etc/systemd/logind.conf.d ]]; then
        rm -r /etc/systemd/logind.conf.d
        systemctl restart systemd-logind
    fi
}

# submit_and_log_out USER: from a login, submits a task that keeps a file in /dev/shm.
submit_and_log_out() {
    run -0 --separate-stderr logged_in "$1" 'file=/dev/shm/of-$USER
        cgsched submit --cpus 0 --shell "touch $file; exec sleep 999" &&
        until [ -e $file ]; do sleep 0.1; done'
}

is_logged_out() {
    [[ ! -e /run/systemd/users/$(id -u "$1") ]]
}

ipc_finding() {
    cgsched doctor --json | jq -r '.[] | select(.check == "RemoveIPC") | .status'
}

@test "a task has the limits that limits.conf gives its submitter's login" {
    printf 'alice - %s\n' 'nofile 65536' 'memlock unlimited' 'nproc 200' \
        >/etc/security/limits.d/test.conf
    start_service
    logged_in alice 'cgsched submit --hold -- bash -c "ulimit -Hn; ulimit -n; ulimit -l; ulimit -u"'
    systemctl restart cgsched
    as alice cgsched resume 1
    same "$(as alice cgsched logs -f 1 | xargs)" "65536 65536 unlimited 200"
    same "$(logged_in alice 'cgsched run -- cat /proc/self/limits')" \
        "$(logged_in alice 'cat /proc/self/limits')"
}

@test "doctor and submit warn of RemoveIPC, and linger keeps a task's files" {
    start_service
    same "$(ipc_finding)" warning
    loginctl enable-linger alice
    submit_and_log_out alice
    same "$stderr" ""
    submit_and_log_out bob
    grep "to keep them: loginctl enable-linger" <<<"$stderr"
    until_true test ! -e /dev/shm/of-bob
    [[ -e /dev/shm/of-alice ]]
    submit_and_log_out bob
    same "$stderr" ""
}

@test "with RemoveIPC turned off as the manual says, the files stay and nothing warns" {
    start_service
    follow_manual RemoveIPC
    same "$(ipc_finding)" ok
    submit_and_log_out bob
    same "$stderr" ""
    until_true is_logged_out bob
    loginctl list-users # logind answers once it has finished with bob
    [[ -e /dev/shm/of-bob ]]
}

@test "the manual's commands keep logins off a GPU, and their tasks get it" {
    mknod -m 666 /dev/test-gpu c 10 183 # the guest's hardware random number generator
    start_service '[gpu.a]' 'devices = /dev/test-gpu'
    logged_in alice 'head -c0 /dev/test-gpu'
    follow_manual DevicePolicy
    run -1 logged_in alice 'head -c0 /dev/test-gpu'
    grep 'not permitted' <<<"$output"
    run -1 logged_in alice 'cgsched run -- head -c0 /dev/test-gpu'
    logged_in alice 'cgsched run --gpus 1 -- head -c0 /dev/test-gpu'
    logged_in alice 'script --quiet --return --command true /dev/null'
}
