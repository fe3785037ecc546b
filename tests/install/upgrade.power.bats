# The manual's steps for the shared service, from the packages of 0.1.0 to today's and back.
# shellcheck disable=SC2016

load ../vm/helpers

export MANUAL=reference/compatibility.md

teardown() {
    show_journal
}

@test "boot 1: 0.1.0 has ended, running and queued tasks" {
    (cd /src/build/installed && find . ! -type d -printf '/%P\0') | xargs -0 rm
    dpkg --install /src/build/released-debs/cgsched_*.deb
    same "$(cgsched info --json | jq -r .version)" 0.1.0
    as alice cgsched submit --shell -- 'echo printed; echo 42 >$CGSCHED_RESULT'
    as alice cgsched wait 1
    as alice cgsched submit --mem 64M --shell -- 'echo before; until [ -e go ]; do sleep 0.2; done; echo after'
    as alice cgsched submit --after 2 -- id -un
    as bob cgsched submit --hold -- id -un
    as bob cgsched submit --cpus 0 -- sleep 999
    until_true is_in_state alice 2 running
    until_true is_in_state bob 5 running
}

@test "boot 1: the upgrade keeps them, and new tasks start under the old keeper" {
    follow_manual 'systemctl stop cgsched.socket'
    dpkg --install --force-confold /src/build/{cgsched,libcgsched1}_*.deb
    systemctl restart cgsched
    [[ $(cgsched info --json | jq -r .version) != 0.1.0 ]]
    [[ $(cgsched info) == *"of an older release"* ]]

    same "$(as alice cgsched logs 1) $(as alice cgsched fetch 1)" "printed 42"
    same "$(record alice 2 .state) $(record alice 2 .enforced.memory)" "running cgroup"
    same "$(as bob cgsched run --mem 64M -- id -un)" bob
    as bob cgsched cancel 5
    run -1 pgrep --euid bob sleep
    touch /home/alice/go
    as alice cgsched wait 2-3
    same "$(as alice cgsched logs --no-prefix 2-3)" $'before\nafter\nalice'
}

@test "boot 1: the keeper is replaced" {
    follow_manual 'cgsched drain' 's/^cgsched stop.*/systemctl restart cgsched/'
    [[ $(cgsched info) != *"of an older release"* ]]
    as alice cgsched sbatch --wait --output job.out --wrap 'echo $SLURM_JOB_ID'
    same "$(</home/alice/job.out)" 7
    sync
}

@test "boot 2: the service starts at boot, and runs what 0.1.0 had queued" {
    as bob cgsched resume 4
    same "$(as bob cgsched logs --follow 4)" bob
}

@test "boot 2: 0.1.0 goes on from the copy of its store" {
    systemctl stop cgsched.socket cgsched.service cgsched-keeper.service
    mv /var/lib/cgsched/state/store.db* /root
    cp /root/store-0.1.0.db /var/lib/cgsched/state/store.db
    dpkg --remove cgsched libcgsched1
    dpkg --install --force-confold /src/build/released-debs/cgsched_*.deb
    same "$(cgsched info --json | jq -r .version)" 0.1.0
    same "$(as alice cgsched fetch 1) $(record alice 2 .reason) $(record bob 4 .state)" "42 lost paused"
    same "$(as alice cgsched run -- id -un)" alice
}
