# What pre-emption, bookings, a reload and the audit trail need of the kernel and of systemd.

load helpers

teardown() {
    show_journal
    remove_service
}

# holding USER MEGABYTES SUBMIT-OPTIONS...: submits a task that takes so much memory and keeps it.
holding() {
    as "$1" cgsched submit --cpus 0 "${@:3}" -- python3 -Sc \
        "import time; data = b'x' * ($2 << 20); print('held', flush=True); time.sleep(999)"
}

has_memory() {
    [[ $(cgsched logs --all-users "$1") == held ]]
}

spin() {
    as "$1" cgsched submit "${@:2}" --shell 'while :; do :; done'
}

# reads FILE VALUE
reads() {
    [[ $(<"$1") == "$2" ]]
}

cpu_used() {
    awk '$1 == "usage_usec" { print $2 }' "$1/cpu.stat"
}

# has_used CGROUP MICROSECONDS
has_used() {
    (($(cpu_used "$1") >= $2))
}

# The cgroup between a running task and tasks/.
parent_of() {
    dirname "$(record alice "$1" .cgroup)"
}

# Two tasks hold 100M each, although their owner's cap is 150M.
is_past_the_caps() {
    until_true has_memory 1
    until_true has_memory 2
    same "$(record alice 2 .beyond_cap) $(record alice 1 .state) $(record alice 2 .state)" \
        "true running running"
    same "$(cat "$(parent_of 2)"/{memory,cpu}.max | xargs)" "$((290 << 20)) max 100000"
    same "$(<"$(record alice 2 .cgroup)/memory.max")" $((140 << 20))
}

@test "a borrower gets past the kernel's caps on its owner, and gives that back" {
    start_service 'mem = 400M' '[users]' 'mem = 150M' 'cpus = 1'
    holding alice 100 --mem 140M
    holding alice 100 --mem 140M --preemptible
    is_past_the_caps
    same "$(<"$(parent_of 1)/memory.max")" $((150 << 20))
    holding bob 100 --mem 140M
    until_true has_memory 3
    same "$(record alice 1 .state) $(record alice 2 .state)" "running ready"
}

@test "a booked user gets past the kernel's caps too" {
    start_service 'mem = 400M' '[users]' 'mem = 150M' 'cpus = 1'
    cgsched reserve --until 1h --mem 300M --for alice
    holding alice 100 --mem 140M --array 1-2
    is_past_the_caps
}

@test "a preemptible task that reserves nothing stays under its owner's caps" {
    start_service '[users]' 'mem = 100M'
    holding alice 150 --mem 0 --preemptible
    run -1 as alice cgsched wait --timeout 1m 1
    same "$(record alice 1 .reason)" oom
}

@test "a borrower of CPUs that reserves no memory cannot take more than its owner's cap" {
    start_service 'cpus = 4' '[users]' 'mem = 100M' 'cpus = 1'
    as alice cgsched submit -- sleep 999
    holding alice 150 --preemptible --cpus 1
    run -1 as alice cgsched wait --timeout 1m 2
    same "$(record alice 2 .reason)" oom
}

@test "a frozen victim uses no CPU, and goes on afterwards" {
    start_service 'cpus = 1' '[queue.cold]' 'priority = -1' 'preemptible = freeze'
    spin alice --queue cold
    until_true is_in_state alice 1 running
    victim=$(record alice 1 .cgroup)
    until_true has_used "$victim" 100000
    spin bob
    until_true grep -qx 'frozen 1' "$victim/cgroup.events"
    until_true is_in_state bob 2 running
    used=$(cpu_used "$victim") other=$(record bob 2 .cgroup)
    until_true has_used "$other" $(($(cpu_used "$other") + 500000))
    same "$(cpu_used "$victim")" "$used"
    as bob cgsched cancel 2
    until_true has_used "$victim" $((used + 100000))
    same "$(record alice 1 .attempt)" 1
}

@test "systemctl reload changes the users' cgroups, and keeps the settings if the new are bad" {
    start_service '[users]' 'mem = 300M' 'cpus = 1'
    as alice cgsched submit --cpus 0 -- sleep 999
    until_true is_in_state alice 1 running
    cgroup=$(parent_of 1) daemon=$(systemctl show --value --property MainPID cgsched)
    sed -i 's/300M/200M/; s/= 1/= 0.5/' /etc/cgsched/cgsched.conf
    systemctl reload cgsched
    until_true reads "$cgroup/memory.max" $((200 << 20))
    until_true reads "$cgroup/cpu.max" "50000 100000"

    sed -i 's/200M/100M/; s/cpus/cups/' /etc/cgsched/cgsched.conf
    run -1 systemctl reload cgsched
    in_journal "cgsched.conf:3: unknown key 'cups'"
    same "$(cgsched shares --json | jq '.users[0].cap.memory')" $((200 << 20))
    same "$(systemctl show --value --property MainPID cgsched)" "$daemon"
    same "$(record alice 1 .state)" running
}

journal_has() {
    journalctl --unit cgsched --output cat | grep -F "$1"
}

in_journal() {
    until_true journal_has "$1"
}

@test "what an administrator does reaches the journal" {
    start_service 'admin-group = admins'
    as alice cgsched submit --array 1-2 -- sleep 999
    as carol cgsched set --all-users --time 1h 1
    as carol cgsched cancel --all-users --message $'it fills /tmp\nroot: forged' 2
    as carol cgsched reserve --from 1d --until 2d --reason 'new driver'
    as carol cgsched drain --reason 'fans'
    as carol cgsched reload
    as carol cgsched start --cpus 7
    as carol cgsched halt --force
    in_journal 'carol: set --time task 1 of alice'
    in_journal 'carol: cancel task 2 of alice: it fills /tmp\nroot: forged'
    in_journal 'carol: reserve booking 1, the whole machine for nobody, begins in'
    in_journal 'carol: drain: fans'
    in_journal 'carol: reload'
    in_journal 'carol: start --cpus'
    in_journal 'carol: halt'
}
