# shellcheck disable=SC2016 # the tasks' shells expand these
# The cgroup above each user's tasks: the kernel holds their caps, and protects what others reserved.

load helpers

teardown() {
    show_journal
    remove_service
    rm -rf /home/alice/* /home/bob/* /dev/shm/left
}

# cgroup_of NAME: the folder of a cgroup below tasks/.
cgroup_of() {
    echo "$(cgsched info --json | jq -r .cgroup)/tasks/$1"
}

# reads FILE VALUE
reads() {
    [[ $(<"$1") == "$2" ]]
}

# counter FILE KEY
counter() {
    awk -v key="$2" '$1 == key { print $2 }' "$1"
}

# holding USER MEGABYTES SUBMIT-OPTIONS...: submits a task that takes so much memory and keeps it.
holding() {
    as "$1" cgsched submit --cpus 0 "${@:3}" -- python3 -Sc \
        "import time; data = b'x' * ($2 << 20); print('held', flush=True); time.sleep(999)"
}

# n_late_running_is USER NUMBER
n_late_running_is() {
    (($(as "$1" cgsched list --json --state running --name late | jq length) == $2))
}

# growing_late USER MEGABYTES NUMBER: that many tasks without a reservation take so much memory each.
# They wait until all run, or the scheduler would see what the first takes and hold the others back.
growing_late() {
    as "$1" cgsched submit --name late --cpus 0 --mem 0 --array "1-$3" -- sh -c \
        'until [ -e "$0" ]; do sleep 0.5; done; exec python3 -Sc "$1"' "/home/$1/grow" \
        "import time; data = b'x' * ($2 << 20); time.sleep(999)"
    until_true n_late_running_is "$1" "$3"
    touch "/home/$1/grow"
}

# has_memory USER ID
has_memory() {
    [[ $(as "$1" cgsched logs "$2") == held ]]
}

# n_failed_reaches USER NUMBER
n_failed_reaches() {
    (($(as "$1" cgsched list --json --state failed | jq length) >= $2))
}

failures_of() {
    as "$1" cgsched list --json --state failed | jq -r '.[] | "\(.reason): \(.message)"' |
        sed 's/ (peak.*//' | sort -u
}

spin() {
    as "$1" cgsched submit "${@:2}" --shell 'while :; do :; done'
}

@test "tasks with --mem 0 are held to their owner's cap, and say so" {
    start_service 'mem = 1G' '[users]' 'mem = 300M'
    holding bob 250 --mem 290M
    until_true has_memory bob 1
    growing_late alice 170 5
    until_true n_failed_reaches alice 4
    same "$(failures_of alice)" "oom: its owner's tasks together reached the owner's memory cap of 300M"
    same "$(record bob 1 .state)" running
    same "$(counter "$(cgroup_of .)/memory.events.local" oom)" 0
}

@test "without caps, the largest task is not the victim while it keeps to its reservation" {
    start_service 'mem = 400M'
    holding bob 150 --mem 170M
    holding alice 120 --mem 0
    until_true has_memory bob 1
    until_true has_memory alice 2
    as alice cgsched set --mem 140M 2
    until_true reads "/proc/$(record alice 2 .pid)/oom_score_adj" 0
    growing_late alice 70 3
    until_true n_failed_reaches alice 2
    same "$(failures_of alice)" "oom: the memory that all tasks share ran out"
    same "$(record bob 1 .state) $(record alice 2 .state)" "running running"
    until_true reads "$(cgroup_of user-1001)/memory.low" $((170 << 20))
}

@test "a task without a reservation cannot lower its OOM score" {
    start_service
    run -1 as alice cgsched run --mem 0 -- bash -c 'echo 0 >/proc/self/oom_score_adj'
    same "$(as alice cgsched run --mem 0 -- cat /proc/self/oom_score_adj)" 1000
}

@test "what a task leaves in /dev/shm counts against its owner" {
    start_service '[users]' 'mem = 100M'
    as alice cgsched run -- dd if=/dev/zero of=/dev/shm/left bs=1M count=70
    holding alice 50
    holding bob 50
    until_true n_failed_reaches alice 1
    until_true has_memory bob 3
}

@test "tasks with --cpus 0 are held to their owner's cap" {
    start_service '[users]' 'cpus = 0.5'
    spin alice --cpus 0 --array 1-3
    stat=$(cgroup_of user-1000)/cpu.stat
    periods_reach() { (($(counter "$stat" nr_periods) >= $1)); }
    until_true is_in_state alice 3 running
    until_true periods_reach 40
    now=$(<"$stat")
    (($(counter - usage_usec <<<"$now") / $(counter - nr_periods <<<"$now") <= 55000))
}

@test "a crowd of tasks with --cpus 0 leaves another user the CPU that they reserved" {
    start_service 'cpus = 2'
    spin bob --array 1-2
    spin alice --cpus 0 --array 1-20
    until_true is_in_state alice 22 running
    tasks=$(cgroup_of .)
    used() { counter "$tasks/$1/cpu.stat" usage_usec; }
    alice=$(used user-1000) bob=$(used user-1001)
    bob_has_run() { (($(used user-1001) > bob + 4000000)); }
    until_true bob_has_run
    alice=$(($(used user-1000) - alice)) bob=$(($(used user-1001) - bob))
    echo "# the crowd got $((alice / 1000)) ms beside $((bob / 1000)) ms" >&3
    ((alice < bob / 3))
}

@test "a new daemon adopts the tasks, and a lowered cap waits for their reservations to end" {
    start_service '[users]' 'mem = 300M'
    holding alice 100 --mem 200M
    until_true has_memory alice 1
    cgroup=$(cgroup_of user-1000)
    same "$(record alice 1 .cgroup) $(<"$cgroup/memory.max")" "$cgroup/1.1 $((300 << 20))"

    sed -i s/300M/50M/ /etc/cgsched/cgsched.conf
    systemctl restart cgsched
    until_true reads "$cgroup/memory.max" $((200 << 20))
    same "$(record alice 1 .state)" running
    as alice cgsched cancel 1
    until_true reads "$cgroup/memory.max" $((50 << 20))
}

@test "a reload changes the caps of a user whose task runs" {
    start_service '[users]' 'mem = 300M' 'cpus = 1'
    as alice cgsched submit --cpus 0 -- sleep 999
    until_true is_in_state alice 1 running
    cgroup=$(cgroup_of user-1000)
    printf '%s\n' '[user.alice]' 'mem = 100M' >/etc/cgsched/cgsched.conf
    systemctl reload cgsched
    until_true reads "$cgroup/memory.max" $((100 << 20))
    until_true reads "$cgroup/cpu.max" 'max 100000'
}

@test "a preemptible task uses idle memory beyond its owner's cap, also after a restart" {
    start_service 'mem = 1G' '[users]' 'mem = 100M'
    holding alice 60 --mem 80M
    holding alice 60 --mem 80M --preemptible
    until_true has_memory alice 1
    until_true has_memory alice 2
    systemctl restart cgsched
    same "$(record alice 1 .state) $(record alice 2 .state)" "running running"
    same "$(record alice 2 .cgroup)" "$(cgroup_of preemptible-1000)/2.1"
    reads "$(cgroup_of user-1000)/memory.max" $((100 << 20))
}

@test "a task finds its scheduler and itself from below its owner's cgroup" {
    start_service
    same "$(as alice cgsched run -- env -i /usr/local/bin/cgsched info --json | jq .task)" 1
}

@test "a user's own sbatch runs within limits and without GPUs, and leaves nothing running" {
    mknod -m 666 /home/alice/gpu c 1 7
    start_service '[users]' 'mem = 300M' '[gpu.a]' 'devices = /home/alice/gpu'
    as alice mkdir bin
    as alice tee bin/sbatch <<'END'
#!/bin/sh
cd /home/alice
setsid sleep 999 </dev/null >/dev/null 2>&1 8>&- 9>&- &
echo $! >left
own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
cat "$own/memory.max" "$own/pids.max" "$own/../memory.max" >limits
head -c0 gpu 2>refusal
echo 'sbatch: error: Batch job submission failed: Invalid partition name specified' >&2
exit 1
END
    chmod +x /home/alice/bin/sbatch
    as alice env PATH="/home/alice/bin:$PATH" cgsched submit --on slurm -- true
    run -1 as alice cgsched wait --timeout 1m 1
    same "$(xargs </home/alice/limits)" "$((512 << 20)) 256 $((300 << 20))"
    grep 'not permitted' /home/alice/refusal
    until_true test ! -e "/proc/$(</home/alice/left)"
    has_no_helper() { ! compgen -G "$(cgroup_of user-1000)/helper-*"; }
    until_true has_no_helper
}
