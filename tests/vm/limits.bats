# The limits that controllers enforce, under the shared service.

load helpers

setup_file() {
    start_service "[general]" "mem = 200M" "default-pids = 64"
}

teardown_file() {
    remove_service
}

teardown() {
    cgsched cancel --force --all >/dev/null
    if [[ -e /var/swap ]]; then
        swapoff /var/swap
        rm /var/swap
    fi
}

field() {
    json_value "$(cgsched show --json "$1")" "$2"
}

# holds ID JQ-CONDITION
holds() {
    cgsched show --json "$1" | jq -e "$2" >/dev/null
}

# running SUBMIT-ARGUMENTS...: sets $id and $cgroup.
running() {
    id=$(cgsched submit "$@")
    until_true holds "$id" '.pid != null'
    cgroup=$(field "$id" cgroup)
}

# reads FILE VALUE
reads() {
    [[ $(<"$cgroup/$1") == "$2" ]]
}

counter() {
    awk -v key="$2" '$1 == key { print $2 }' "$1"
}

# ends_as_oom SUBMIT-OPTIONS...: a child, not the main process, takes memory without end.
ends_as_oom() {
    id=$(cgsched submit "$@" --shell 'tail /dev/zero; sleep 999')
    run -1 cgsched wait "$id"
    holds "$id" '.state == "failed" and .reason == "oom"'
}

periods_reach() {
    (($(counter "$cgroup/cpu.stat" nr_periods) >= $1))
}

@test "each option sets its files, and the record says that a controller holds it" {
    running --cpus 1.5 --mem 30M --pids 20 sleep 999
    reads cpu.max "150000 100000"
    reads cpu.weight 150
    reads memory.max 31457280
    reads memory.swap.max 0
    reads memory.oom.group 1
    reads pids.max 20
    holds "$id" '.enforced == {cpu: "cgroup", memory: "cgroup", pids: "cgroup", gpu: "none"}'
}

@test "a task that named no CPUs has a weight and no cap" {
    running sleep 999
    reads cpu.max "max 100000"
    reads cpu.weight 100
    reads memory.max max
    reads pids.max 64
}

@test "set changes a running task's limits, and takes them away" {
    running --cpus 1 --mem 30M sleep 999
    cgsched set --cpus 0.005 --mem 50M --pids 9 "$id"
    until_true reads memory.max 52428800
    reads cpu.max "5000 1000000"
    reads pids.max 9

    cgsched set --cpus 0 --mem 0 "$id"
    until_true reads memory.max max
    [[ $(<"$cgroup/cpu.max") == max* ]]
}

@test "--pin gives a cpuset, which follows set" {
    running --pin sleep 999
    [[ $(<"$cgroup/cpuset.cpus.effective") == [01] ]]
    holds "$id" '.enforced.cpu == "cgroup"'
    cgsched set --cpus 2 "$id"
    until_true reads cpuset.cpus.effective 0-1
}

@test "a soft cancel leaves the least weight" {
    running sleep 999
    cgsched cancel --soft "$id"
    until_true reads cpu.weight 1
}

# Per period of the kernel's own, so that a guest which is kept waiting does not count as idle.
@test "a spinning task at --cpus 0.5 uses 0.45 to 0.55 of a core" {
    running --cpus 0.5 --shell 'while :; do :; done'
    until_true periods_reach 5
    before=$(<"$cgroup/cpu.stat")
    until_true periods_reach 45
    after=$(<"$cgroup/cpu.stat")
    used=$(($(counter - usage_usec <<<"$after") - $(counter - usage_usec <<<"$before")))
    periods=$(($(counter - nr_periods <<<"$after") - $(counter - nr_periods <<<"$before")))
    thousandths=$((used / periods / 100))
    echo "# used $thousandths thousandths of a core" >&3
    ((thousandths >= 450 && thousandths <= 550))
    holds "$id" '.pressure.cpu > 0'
}

@test "a child that passes --mem ends its task as oom, and nothing else" {
    running --cpus 0 sleep 999
    bystander=$id
    before=$(cgsched info --json | jq -c '[.pid, .keeper_pid]')
    ends_as_oom --mem 20M
    holds "$id" '.message | contains("memory limit of 20M (peak 20")'
    holds "$bystander" '.state == "running"'
    [[ $(cgsched info --json | jq -c '[.pid, .keeper_pid]') == "$before" ]]
    systemctl is-active cgsched-keeper.service
}

@test "with swap it is still oom, and nothing is swapped" {
    fallocate --length 64M /var/swap
    chmod 600 /var/swap
    mkswap /var/swap
    swapon /var/swap
    ends_as_oom --mem 20M
    [[ $(counter /proc/vmstat pswpout) == 0 ]]
}

@test "a task without --mem meets the cap on all tasks together" {
    ends_as_oom
    holds "$id" '(.message | contains("all tasks share")) and .peak_memory <= 201 * 1048576'
    [[ $(<"$(cgsched info --json | jq -r .cgroup)/tasks/memory.max") == 209715200 ]]
}

@test "a fork bomb stops at the default, others run beside it, and cancel ends it" {
    running bash -c 'bomb() { bomb & bomb & wait; }; bomb 2>/dev/null & read -r <><(:)'
    until_true grep -q 'max [1-9]' "$cgroup/pids.events"
    (($(<"$cgroup/pids.current") <= 64))
    cgsched run true
    cgsched cancel --force "$id"
    until_true test ! -e "$cgroup"
}

@test "running out of pids delays starts, and loses none" {
    cd "$BATS_TEST_TMPDIR"
    running --cpus 0 sleep 999
    systemctl set-property --runtime cgsched-keeper.service TasksMax=2
    ids=$(cgsched submit --cpus 0 --array 1-5 --shell 'echo {} >>ledger')
    until_true holds "${ids%-*}" '.message // "" | contains("no more processes")'
    systemctl set-property --runtime cgsched-keeper.service TasksMax=infinity
    cgsched wait "$ids"
    [[ $(sort ledger) == "$(seq 5)" ]]
}

@test "the service's keeper is replaced when it is killed, with tasks or without" {
    running --mem 30M sleep 999
    for _ in with without; do
        keeper=$(cgsched info --json | jq .keeper_pid)
        kill -KILL "$keeper"
        until_true test ! -e "/proc/$keeper"
        until_true cgsched run --cpus 0 --mem 20M true
        holds last '.enforced.memory == "cgroup" and (.state == "done")'
        systemctl is-active cgsched-keeper.service
        cgsched cancel "$id"
        holds "$id" '.state == "cancelled"'
    done
}
