# The Debian packages, in a guest that has nothing else of cgsched.

load ../vm/helpers

teardown() {
    show_journal
}

@test "boot 1: installing starts the service" {
    (cd /src/build/installed && find . ! -type d -printf '/%P\0') | xargs -0 rm
    dpkg --install /src/build/*.deb
    systemctl is-active cgsched.service
    same "$(as alice cgsched run --mem 64M -- id -un)" alice
    same "$(record alice 1 .enforced.memory)" cgroup
    as alice busctl call org.cgsched.Scheduler1 /org/cgsched/Scheduler1 org.cgsched.Scheduler1 \
        Info 'a{sv}' 0
}

@test "boot 1: an upgrade replaces the daemon and leaves tasks running" {
    as alice cgsched submit --shell -- 'until [ -e go ]; do sleep 0.2; done; exit 9'
    until_true is_in_state alice 2 running
    before=$(systemctl show --value --property MainPID cgsched)
    dpkg --install /src/build/cgsched_*.deb
    [[ $(cgsched info --json | jq .pid) != "$before" ]]
    touch /home/alice/go
    run -1 as alice cgsched wait 2
    same "$(record alice 2 .exit_code)" 9
    sync
}

@test "boot 2: the service starts at boot, with its history" {
    systemctl is-active cgsched.service
    same "$(record alice 2 .exit_code)" 9
}

@test "boot 2: purging ends the tasks and leaves nothing" {
    as alice cgsched submit -- sleep 999
    until_true is_in_state alice 3 running
    dpkg --purge cgsched libcgsched1 libcgsched-dev
    run -1 pgrep 'cgsched|^sleep$' --euid alice
    run -1 pgrep cgsched
    same "$(find /etc/cgsched /var/lib/cgsched /usr/libexec/cgsched /run/cgsched/socket 2>/dev/null)" ""
}
