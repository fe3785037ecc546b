#!/usr/bin/env bats
# The profile, with the real Snakemake.

load ../e2e/helpers

setup() {
    scheduler_setup
    mkdir 'my project'
    cd 'my project' || return
    # With CI=true, Snakemake asks for the status every second and not every ten.
    export HOME=$BATS_TEST_TMPDIR CI=true
    PROFILE=$SOURCE_ROOT/contrib/snakemake
    settings '[general]' 'cpus = 2' 'mem = 4G' '[gpu.pretended]' 'devices = /dev/full'
}

@test "a workflow runs with its threads, memory, GPUs and runtime" {
    cat >Snakefile <<'EOF'
rule gather:
    input: "part.txt"
    output: "all.txt"
    shell: "cp {input} {output}"
rule part:
    output: "part.txt"
    threads: 2
    resources: mem_mb=900, runtime=5, gpu=1
    shell: "echo $CGSCHED_CPUS > {output}"
EOF
    snakemake --profile "$PROFILE"
    equal "$(<all.txt) $(field 1 name) $(field 2 name)" '2 part gather'
    equal "$(cgsched show --json 1 | jq -c '.limits | [.cpus, .memory, .time, .gpus]')" '[2,943718400,300,1]'
    equal "$(field 2 'limits.memory // 0')" 0
}

@test "a job that fails, or could never fit, fails the workflow" {
    cat >Snakefile <<'EOF'
rule fails:
    output: "a"
    shell: "exit 3"
rule large:
    output: "b"
    resources: mem_mb=900000
    shell: "touch {output}"
EOF
    run -1 snakemake --profile "$PROFILE" --keep-going a b
    contains "$output" 'Error in rule fails'
    contains "$output" 'Error submitting jobscript'
    equal "$(outcome 1)" 'failed exit'
}

@test "Ctrl-C leaves nothing running, and spares other tasks" {
    cat >Snakefile <<'EOF'
rule all:
    input: expand("{n}.txt", n=range(4))
rule stay:
    output: "{n}.txt"
    shell: "trap '' TERM; echo $$ > pid$CGSCHED_TASK_ID; exec sleep 999"
EOF
    cgsched submit -c 0 sleep 999
    background setsid env --default-signal=INT snakemake --profile "$PROFILE"
    pid=$!
    wait_for_file pid2
    wait_for_file pid3
    wait_until cgsched show 5

    kill -INT -- "-$pid"
    exit_code_is "$pid" 1
    run -1 cgsched wait 2-5
    equal "$(cgsched list --json --state cancelled | jq -c 'map(.id)')" '[2,3,4,5]'
    is_gone "$(<pid2)"
    is_gone "$(<pid3)"
    equal "$(field 1 state)" running
}
