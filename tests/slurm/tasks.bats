#!/usr/bin/env bats
# A task on Slurm runs, and is seen, as one on this machine is.
# shellcheck disable=SC2016

load helpers

@test "limits and placement reach Slurm" {
    mkdir there
    submit -c 0.5 --mem 150.5M --gpus 2 --time 90s --partition other --account physics --node n2 \
        --cwd there --name 'my job' --sbatch=--comment=passed \
        -- sh -c 'echo "$CUDA_VISIBLE_DEVICES $SLURMD_NODENAME $PWD"'
    cgsched wait 1
    equal "$(cgsched logs 1)" "0,1 n2 $PWD/there"
    equal "$(field 1 node)" n2
    contains "$(cgsched show 1)" "$(field 1 slurm_job_id)"

    job=$(scontrol show job "$(field 1 slurm_job_id)")
    for part in CPUs/Task=1 MinMemoryNode=151M gpu:2 TimeLimit=00:02:00 Partition=other \
        Account=physics ReqNodeList=n2 "WorkDir=$PWD/there" Comment=passed Requeue=0 JobName=my_job.; do
        contains "$job" "$part"
    done
}

@test "cgsched's own sbatch, or a link to it, is not taken for the cluster's" {
    ln -s "$(cgsched slurm-path)/squeue" "$BATS_TEST_TMPDIR/bin"
    PATH=$(cgsched slurm-path):$PATH submit -- sh -c 'echo "$SLURM_CLUSTER_NAME"'
    cgsched wait 1
    equal "$(cgsched logs 1) $(cgsched list --all --json | jq length)" 'private 1'
}

@test "arguments, environment, folder and umask arrive byte for byte" {
    local words=('a b' '' '$$' '%h' '"' "'" $'a\nb\n' $'\r\n' $'\xff' $'\n#SBATCH --hold\n#PBS -h' $'\\' '*')
    folder=$'odd \'folder\' %j\n'
    mkdir "$folder"
    printf '#!/bin/sh\nprintf "%%s\\0" "$@" "$(pwd -P; umask)"\n' >"$folder/a=b"
    chmod +x "$folder/a=b"
    umask 027
    submit --cwd "$folder" -- ./a=b "${words[@]}"
    cgsched submit --cwd "$folder" -- ./a=b "${words[@]}"
    for executor in slurm local; do
        env 'A.B=1' 'BASH_FUNC_f%%=() { :; }' $'LINES_OF=a\r\nb,c\xff' IFS=x SBATCH_WAIT= \
            cgsched submit --on "$executor" -e $'OWN=\'\n' -e UID=7 -e LANG=xx -- env -0
    done
    cgsched wait 1-4
    cmp <(cgsched logs 1) <(cgsched logs 2)

    variables() {
        cgsched logs "$1" | grep -zavE '^(CGSCHED_(TASK_ID|RESULT)|SLURMD?_.*|SBATCH_WAIT|ENVIRONMENT|HOSTNAME|TMPDIR|.*HYDRA_.*|.*_MCA_plm_.*|.*_VISIBLE_DEVICES)=' |
            sort -z | cat -v | sed 's/\^@/\n/g'
    }
    diff <(variables 3) <(variables 4)
    contains "$(variables 3)" A.B=1
}

@test "a task sees neither this machine's GPUs nor its submitter's task" {
    CUDA_VISIBLE_DEVICES=3 CGSCHED_INDEX=9 submit --shell 'echo "[$CUDA_VISIBLE_DEVICES$CGSCHED_INDEX]"'
    cgsched wait 1
    equal "$(cgsched logs 1)" '[]'
}

@test "exit codes, signals and failures to start are told apart" {
    touch plain
    mkdir gone
    submit --commands - <<'EOF'
exit 3
exit 139
kill -SEGV $$
exit 127
EOF
    submit no-such-program
    submit ./plain
    submit --cwd gone --hold true
    submit -o plain/file true
    rmdir gone
    cgsched resume 7
    run -1 cgsched wait --all

    equal "$(cgsched list --json --all | jq -r '.[] | "\(.reason) \(.exit_code) \(.signal)"')" \
        "$(printf '%s\n' 'exit 3 null' 'exit 139 null' 'signal null 11' 'exit 127 null' \
            'start 127 null' 'start 126 null' 'start null null' 'start null null')"
    contains "$(field 5 message)" no-such-program
    contains "$(field 7 message)" "$PWD/gone"
    contains "$(field 8 message)" plain/file
}

@test "one graph mixes local and Slurm tasks, with results, logs, retries and a report" {
    cgsched submit --shell 'echo here >"$CGSCHED_RESULT"'
    submit --input 1 --retries 1 --retry-delay 0 --shell \
        'echo out; echo err >&2; cat "$CGSCHED_INPUT_0" >"$CGSCHED_RESULT"; echo there >>"$CGSCHED_RESULT"
         i=0; while [ $((i += 1)) -lt 50000 ]; do :; done; test "$CGSCHED_ATTEMPT" = 2'
    cgsched submit --input 2 --shell 'tr a-z A-Z <"$CGSCHED_INPUT_0" >"$CGSCHED_RESULT"'
    submit -o both.txt --shell 'echo one; echo two >&2; echo three'

    equal "$(cgsched fetch 3)" $'HERE\nTHERE'
    equal "$(cgsched logs 2) $(cgsched logs --stderr 2)" 'out err'
    equal "$(field 2 attempt) $(field 2 on)" '2 slurm'
    cgsched show --json 2 |
        jq -e '.cpu_seconds > 0 and .submitted_at <= .started_at and .started_at < .ended_at'
    cgsched wait 4
    equal "$(<both.txt)" $'one\ntwo\nthree'
    cgsched report -o report.html
    contains "$(<report.html)" 'echo three'
    wait_until rmdir "$CGSCHED_DIR/data/0/slurm"
}

@test "a sweep is one array, watched by one query at a time" {
    spy sbatch
    spy squeue
    SQUEUE_PARTITION=other submit --array 1-6 -e 'N={}' --shell 'echo "{} $N" >"$CGSCHED_RESULT"'
    equal "$(cgsched fetch 1-6 | xargs)" '1 1 2 2 3 3 4 4 5 5 6 6'
    equal "$(calls sbatch)" 1
    contains "$(<"$CALLS")" --array=0-5
    lacks "$(<"$CALLS")" --jobs
    equal "$(field 6 slurm_job_id)" "$(field 1 slurm_job_id | cut -d_ -f1)_5"
}

@test "an array waits for a task whose inputs take longer to check, but not for long" {
    spy sbatch
    truncate -s 300M in1
    touch in2 in3
    submit --array 1-3 --reads 'in{}' --writes 'out{}' touch 'out{}'
    cgsched wait 1-3
    equal "$(calls sbatch)" 1

    truncate -s 1T in1
    submit --array 1-3 --reads 'in{}' --writes 'again{}' touch 'again{}'
    cgsched wait 5-6
    equal "$(field 4 slurm_job_id)" null
    cgsched cancel 4
}

@test "a pending task says why, and queries grow rare while nothing happens" {
    spy squeue
    submit --sbatch=--begin=now+1hour true
    wait_until says 1 'pending in Slurm: BeginTime'
    equal "$(field 1 state)" ready
    contains "$(cgsched list)" BeginTime

    wait_until called squeue 6
    mapfile -t times < <(cut -d' ' -f2 "$CALLS")
    ((times[5] - times[4] >= 2000))
}

@test "--on auto sends only what does not fit here" {
    cgsched start --mem 500M
    cgsched submit --on auto --mem 100M --shell 'echo "[$SLURM_JOB_ID]"'
    cgsched submit --on auto --mem 1G --shell 'echo "[$SLURM_JOB_ID]"'
    cgsched wait 1 2
    equal "$(cgsched logs 1) $(field 1 on)" '[] local'
    equal "$(cgsched logs 2) $(field 2 on)" "[$(field 2 slurm_job_id)] slurm"
}

@test "what does not carry over is refused, and nothing is queued" {
    run -2 cgsched run --on slurm true
    contains "$output" 'foreground does not carry over to Slurm'
    run -2 cgsched actor start pool --on slurm -- cat
    run -1 busctl --address="unix:path=$CGSCHED_DIR/socket" call org.cgsched.Scheduler1 \
        /org/cgsched/Scheduler1 org.cgsched.Scheduler1 StartActor 'a{sv}' 3 \
        actor s pool argv s cat on s slurm
    contains "$output" 'actors run only on this machine'
    for flag in --gpus=0.5 --gpu-mem=1G --pin --pids=5 --io-max=5M --io-weight=5 --tmp; do
        run -2 submit "$flag" true
        contains "$output" 'does not carry over to Slurm'
    done
    printf '#!/bin/sh\n' >script
    chmod +x script
    run -2 submit --copy ./script
    contains "$output" '--copy does not carry over to Slurm'
    run -2 submit --mem auto true
    contains "$output" '--mem auto does not carry over to Slurm'
    run -2 submit --sbatch=--array=1-3 true
    contains "$output" 'use this instead: --array'
    equal "$(cgsched list --json --all | jq length)" 0
}

@test "each flag for sbatch that a refusal suggests is accepted" {
    cgsched start --resource licence=1
    for flag in --signal=USR1@60s --signal-to=all --tmp --resource=licence=1; do
        run -2 submit --time 5m "$flag" true
        suggested=$(grep -o -- '--sbatch=.*' <<<"$output")
        submit --dry-run "$suggested" true
    done
}

@test "a flag for sbatch that would undo an option, or have no effect, is refused" {
    local pair
    for pair in '--gpus=1 --gres=shard:1' '--time=1h -t5' '--mem=1G --mem-per-cpu=1G' '--cpus=2 -Oc1' \
        '--partition=main --part=other' '--node=n1 -wn2' '--account=a -Ab'; do
        run -2 submit "${pair% *}" --sbatch="${pair#* }" true
        contains "$output" "would override ${pair%%=*}"
    done
    for flag in --output=x -vo/x --wrap=x --requeue --open-mode=append -dsingleton --signal=B:USR1@60; do
        run -2 submit --sbatch="$flag" true
        contains "$output" "sbatch's"
    done
    submit --mem 50M --sbatch=--time=5 --sbatch=--signal=USR1@60 true
    cgsched wait 1
    equal "$(slurm_field 1 TimeLimit)" 5:00
}

@test "SBATCH_ variables are defaults, and cannot take the job away" {
    SBATCH_PARTITION=other SBATCH_TIMELIMIT=9 SBATCH_MEM_PER_CPU=10 SBATCH_ARRAY_INX=1-3 SBATCH_WAIT=1 \
        SBATCH_JOB_NAME=x SBATCH_OUTPUT=out SBATCH_ERROR=err SBATCH_INPUT=none SBATCH_EXPORT=NONE \
        SBATCH_REQUEUE=1 SBATCH_DEBUG=1 KEPT=yes submit --time 2m --mem 50M --shell 'echo "$KEPT"'
    cgsched wait 1
    equal "$(cgsched logs 1) [$(ls)]" 'yes []'
    job=$(scontrol show job "$(field 1 slurm_job_id)")
    for part in Partition=other TimeLimit=00:02:00 MinMemoryNode=50M Requeue=0; do
        contains "$job" "$part"
    done

    SBATCH_CLUSTERS=elsewhere submit true
    SBATCH_SIGNAL=B:USR1@60 submit true
    run -1 cgsched wait 2 3
    equal "$(outcome 2), $(outcome 3)" 'failed start, failed start'
    contains "$(field 2 message)" elsewhere
    contains "$(field 3 message)" SBATCH_SIGNAL
}

@test "what Slurm refuses fails with Slurm's message" {
    submit --partition nowhere --array 1-3 true
    submit --sbatch=--no-such-flag true
    submit --node n9 true
    SLURM_CONF=$PWD/none submit true
    run -1 cgsched wait --all
    equal "$(cgsched list --json --reason start | jq length)" 6
    contains "$(field 3 message)" 'Invalid partition'
    contains "$(field 4 message)" no-such-flag
    contains "$(field 5 message)" 'Invalid node name'
    contains "$(field 6 message)" "$PWD/none"
}

@test "a data folder that the nodes do not share is named as the cause" {
    mkdir "$CGSCHED_DIR/data"
    unshare --mount sh -c 'mount -t tmpfs none "$CGSCHED_DIR/data" && cgsched start'
    submit true
    run -1 cgsched wait 1
    equal "$(outcome 1)" 'failed start'
    contains "$(field 1 message)" 'a folder that the cluster shares'
}

@test "a shared scheduler runs Slurm's commands as the task's owner" {
    chmod 755 "$BATS_RUN_TMPDIR" "${BATS_TEST_TMPDIR%/*}" "$BATS_TEST_TMPDIR"
    chmod 666 "$CALLS"
    cp "$BUILD_DIR/cgsched" .
    for command in sbatch squeue scancel; do
        spy "$command" "echo \"user \$(id -un)\" >>'$CALLS'; exec \$real \"\$@\""
    done
    cgschedd --shared --dir "$CGSCHED_DIR" --background
    as_nobody() {
        setpriv --reuid=nobody --regid=nogroup --clear-groups ./cgsched "$@"
    }

    as_nobody submit --on slurm --shell 'id -un >"$CGSCHED_RESULT"'
    as_nobody submit --on slurm sleep 999
    equal "$(as_nobody fetch 1)" nobody
    wait_for_state 2 running
    as_nobody cancel 2
    called scancel 1
    equal "$(grep '^user' "$CALLS" | sort -u)" 'user nobody'
    cgsched halt --force
}
