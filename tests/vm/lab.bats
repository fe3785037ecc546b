# shellcheck disable=SC2016 # the tasks' shells expand these
# The worked example of the administrator's guide, with its settings and commands read from there.
# The eight GPUs are stand-ins: their nodes have no driver, but the kernel filters them all the same.

load helpers

MACHINE=/dev/lab-machine # where device nodes work
DROP_IN=/run/systemd/system/cgsched.service.d

setup() {
    groupadd students
    useradd --create-home --groups students ann
    useradd --create-home --groups students ben
    useradd --create-home --groups sudo chief
    mkdir -p $MACHINE/{nvml,dev} $DROP_IN
    for n in {0..7}; do
        echo "GPU-$n $n 40960 1$n" >"$MACHINE/nvml/$n"
        mknod -m 666 "$MACHINE/dev/nvidia$n" c 195 "$n"
    done
    printf '%s\n' '[Service]' "Environment=CGSCHED_GPU_ROOT=$MACHINE" \
        'Environment=CGSCHED_NVML=/src/build/tests/standins/nvml.so' >$DROP_IN/lab.conf
    systemctl daemon-reload

    # It prints the numbers of the cards that the kernel lets it try.
    cat >$MACHINE/train <<'END'
#!/bin/bash
trap 'echo >"checkpoint$CGSCHED_TASK_ID"; exit 0' USR1
for n in {0..7}; do
    [[ $({ : <"/dev/lab-machine/dev/nvidia$n"; } 2>&1) == *'not permitted' ]] || echo "$n"
done
echo training
sleep 999 &
wait
END
    for user in ann ben alice bob; do install -o $user $MACHINE/train /home/$user; done
}

teardown() {
    show_journal
    remove_service
    rm -rf $MACHINE $DROP_IN /home/{alice,bob}/train
    systemctl daemon-reload
    for user in ann ben chief; do userdel --remove $user 2>/dev/null; done
    groupdel students
}

example() {
    sed -n '/^## A worked example/,/^## C/p' /src/docs/guides/administration.md
}

# The commands of the example's table, one on each line.
commands() {
    example | awk -F '`' '/^\|[^|]*\| `/ { print $2 }'
}

# row NUMBER USER [SED-SCRIPT]: runs the command of that row.
row() {
    as "$2" env AUTHOR=bob bash -c "$(commands | sed -e "$1!d" -e "${3:-}")"
}

running_are() {
    [[ $(cgsched list --json --all-users --state running | jq -r 'map(.id) | sort | join(" ")') == "$1" ]]
}

is_training() {
    [[ $(cgsched logs --all-users "$1") == *training ]]
}

# says ID TEXT
says() {
    record alice "$1" .message | grep -F "$2"
}

@test "the worked example does what the guide says" {
    pool=('cpus = 32' 'mem = 256G') # more than the guest has, as the tasks use neither
    start_service "${pool[@]}"
    { printf '%s\n' "${pool[@]}" && example | awk -v RS='```' 'sub(/^ini\n/, "")'; } \
        >/etc/cgsched/cgsched.conf
    run -0 follow_manual 'cgsched reload  '
    same "$output" ""
    same "$(commands | wc -l)" 6

    same "$(row 1 ann)" 1-6
    until_true running_are "1 2 3 4"
    says 5 "its owner is at their cap of 4 GPUs"

    same "$(row 2 ben)" 7-8
    until_true running_are "1 2 3 4 7"
    says 8 "group 'students' is at its cap of 5 GPUs"

    same "$(row 3 ann)" 9-11
    until_true running_are "1 2 3 4 7 9 10 11"
    for id in 1 2 3 4 7 9 10 11; do until_true is_training "$id"; done
    same "$(for id in 1 2 3 4 7 9 10 11; do cgsched logs --all-users $id | grep -v training; done | sort | xargs)" \
        "0 1 2 3 4 5 6 7"
    # The three start at once, in any order.
    youngest=$(cgsched list --json --all-users --queue scavenger | jq 'max_by(.started_at).id')
    card=$(cgsched logs --all-users "$youngest")

    same "$(row 4 alice)" 12
    until_true running_are "$(printf '%s\n' 1 2 3 4 7 9 10 11 12 | grep -vx "$youngest" | xargs)"
    until_true is_training 12
    same "$(cgsched logs --all-users 12)" "$card"
    same "$(cd /home/ann && echo checkpoint*)" "checkpoint$youngest"
    same "$(record ann "$youngest" '"\(.state) \(.history[0].reason) \(.history[0].cause)"')" "ready preempted 12"
    same "$(record alice 12 .limits.time)" 1800
    as alice cgsched cancel 12
    until_true running_are "1 2 3 4 7 9 10 11"

    run -2 row 5 alice
    grep "max-time of queue 'debug', which is 30m" <<<"$output"

    run -2 row 6 alice
    run -0 row 6 chief
    grep "may still be when it begins: 1-4,7" <<<"$output"
    as chief cgsched cancel --all-users 1-11
    same "$(as alice cgsched submit --gpus 1 --array 1-3 ./train)" 13-15
    same "$(as ben cgsched submit --gpus 1 --time 20h ./train)" 16
    until_true running_are "13 14 16"
    says 15 "booking 1 begins in"

    # The same booking, as it is a day later.
    as ben cgsched cancel 16
    as alice cgsched cancel 15
    as chief cgsched reserve --cancel 1
    row 6 chief 's/--from 1d//'
    same "$(as bob cgsched submit --gpus 1 --array 1-7 ./train)" 17-23
    until_true running_are "13 14 17 18 19 20 21 22"
}

@test "a drained card goes to no task, and is still drained after a restart" {
    start_service 'cpus = 32'
    follow_manual 'drain --gpu' '/reserve/d'
    systemctl restart cgsched
    as alice cgsched submit --gpus 7 ./train
    as bob cgsched submit --gpus 1 ./train
    until_true is_training 1
    same "$(cgsched logs --all-users 1 | xargs)" "1 2 3 4 5 6 7 training"
    says 2 "GPU 0 is drained: ECC errors"
    cgsched undrain --gpu 0
    until_true is_training 2
    same "$(cgsched logs --all-users 2 | xargs)" "0 training"
}
