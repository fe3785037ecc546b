# What the controllers tell about a task: page cache, throttling, reclaim and I/O.

load helpers

setup_file() {
    start_service "[general]" "mem = 1G"
    head -c 200M /dev/zero >/var/tmp/large
    sync
}

teardown_file() {
    remove_service
    rm -f /var/tmp/large /var/tmp/written /var/tmp/enough
}

setup() {
    echo 1 >/proc/sys/vm/drop_caches
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || { cgsched show last && cgsched advise last; }
    cgsched cancel --force --all >/dev/null
}

# holds JQ-CONDITION: for the last task.
holds() {
    cgsched show --json last | jq -e "def M: . * 1048576; $1" >/dev/null
}

advised() {
    cgsched advise --json last | jq -e "def M: . * 1048576; .[0] | $1" >/dev/null
}

@test "page cache is not a need, and reads are counted" {
    cgsched run --mem 800M sh -c 'cat /var/tmp/large >/dev/null; sleep 1.1'
    holds '.peak_memory > (200 | M) and .needed_memory < (16 | M)'
    holds '.read_bytes >= (200 | M) and .read_bytes < (220 | M)'
    holds '(.series | map(.cache) | max) > (190 | M) and (.series | map(.read) | max) > 0'
    advised '.advised.memory <= (48 | M)'
    cgsched advise last | grep 'with page cache'
}

@test "nor is a temporary file that was deleted" {
    cgsched run sh -c 'cd /var/tmp; head -c 50M /dev/zero >written; sleep 2.2
        head -c 150M /dev/zero >>written; rm written'
    holds '.peak_memory > (190 | M) and .needed_memory < (16 | M)'
}

@test "a peak between two samples is found, beside page cache" {
    cgsched run sh -c 'cat /var/tmp/large >/dev/null; dd if=/dev/zero of=/dev/null bs=60M count=1'
    holds '.needed_memory > (58 | M) and .needed_memory < (76 | M)'
}

@test "a file in tmpfs is a need" {
    cgsched run sh -c 'head -c 50M /dev/zero >/dev/shm/measured'
    rm /dev/shm/measured
    holds '.needed_memory >= (50 | M)'
}

@test "a task that cpu.max throttles is told so, and advised more" {
    cgsched submit --cpus 0.25 --shell 'while :; do :; done'
    until_true holds '.series | length >= 4'
    cgsched cancel --force last
    holds '.busy_cpus < 0.35 and .series[2].throttled > 0.2'
    cgsched show last | grep 'held back  throttled by its CPU cap for'
    advised '.flags == "--cpus 0.5"'
}

@test "a task that reads the same pages again and again is not advised less memory" {
    cgsched submit --mem 64M -- python3 -c 'if True:
        import mmap, os, random
        pages = mmap.mmap(os.open("/var/tmp/large", os.O_RDONLY), 100 << 20, prot=mmap.PROT_READ)
        while not os.path.exists("/var/tmp/enough"):
            pages[random.randrange(len(pages))]'
    until_true holds '.pressure.memory > 1 and .pressure.memory / (now - .started_at) > 0.15'
    touch /var/tmp/enough
    cgsched wait last
    cgsched show last | grep 'reclaiming memory for'
    holds '.needed_memory < (16 | M) and (.series | map(.memory_pressure) | max) > 0.1'
    advised '.advised.memory >= (64 | M)'
}

@test "a task that waits for the disk is told so" {
    cgsched submit -- dd if=/dev/vda of=/dev/null bs=512 iflag=direct
    until_true holds '.series | length >= 3'
    holds '.read_rate > 0'
    cgsched show last | grep 'waiting for the disk for'
}
