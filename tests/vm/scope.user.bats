# An ordinary user's private scheduler gets its cgroups from that user's systemd.

load ../e2e/helpers

cgroup_of() {
    sed -n 's/^0:://p' "/proc/$1/cgroup"
}

@test "the keeper has a delegated scope, and the daemon leaves the session" {
    cgsched info --json >info.json
    [[ $(cgroup_of "$(jq .keeper_pid info.json)") == */user@*/cgsched-*.scope/keeper ]]
    [[ $(cgroup_of "$(jq .pid info.json)") == */user@*/cgschedd-*.scope ]]
    equal "$(systemctl --user show --value -p Delegate "$(basename "$(jq -r .cgroup info.json)")")" yes
    equal "$(jq -r '.enforced | "\(.cpu) \(.memory) \(.pids)"' info.json)" "cgroup cgroup cgroup"
}

@test "an OOM kill leaves the scope running" {
    cgsched submit --cpus 0.5 sleep 999
    cgsched submit --mem 20M tail /dev/zero
    run -1 cgsched wait 2
    equal "$(outcome 2)" "failed oom"
    cgsched run true
    equal "$(<"$(field 1 cgroup)/cpu.max")" "50000 100000"
}

@test "a task that runs out of memory before its exec takes nothing along" {
    keeper=$(cgsched info --json | jq .keeper_pid)
    for size in 4K 16K 48K 100K 200K; do cgsched submit --mem "$size" /bin/true; done
    run -1 cgsched wait 1-5
    cgsched list --json | jq -e 'all(.state == "done" or .reason == "oom")'
    cgsched run true
    equal "$(cgsched info --json | jq .keeper_pid)" "$keeper"
}

@test "a keeper that dies with no tasks comes back in a new scope, with the pool's cap" {
    cgsched start --mem 300M
    cgsched info --json >before
    kill -KILL "$(jq .keeper_pid before)"
    wait_until test ! -e "$(jq -r .cgroup before)"
    cgsched run true
    wait_until grep -qx 314572800 "$(cgsched info --json | jq -r .cgroup)/tasks/memory.max"
}

@test "stopping the scope ends its tasks, and the queue goes on in a new one" {
    cgsched submit sleep 999
    cgsched submit --after-any 1 true
    wait_for_state 1 running
    scope=$(basename "$(cgsched info --json | jq -r .cgroup)")
    systemctl --user stop "$scope"
    cgsched wait 2
    [[ $(outcome 1) =~ ^failed\ (lost|signal)$ ]]
}
