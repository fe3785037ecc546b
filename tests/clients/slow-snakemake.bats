#!/usr/bin/env bats
# The real Snakemake, with its own support for Slurm.

load helpers

# It asks for the states only every 33 s, so the rules are independent and need one round.
@test "Snakemake's --slurm runs rules with their resources, and reports one that fails" {
    cat >Snakefile <<'END'
rule part:
    output: "part.txt"
    threads: 2
    resources: mem_mb=900, runtime=5, slurm_account="lab"
    shell: "echo $SLURM_JOB_ID $SLURM_STEP_ID {threads} >{output}"
rule fails:
    output: "never.txt"
    resources: slurm_partition="short"
    shell: "exit 3"
END
    # It insists that sacctmgr lists the account.
    SBATCH_ACCOUNT=lab run -1 snakemake --slurm --jobs 2 --cores 2 --keep-going part.txt never.txt 3>&-
    contains "$output" "SLURM status is: 'FAILED'"
    contains "$output" '1 of 2 steps (50%) done'
    read -r id rest <part.txt
    equal "$rest $(field "$id" state) $(field $((3 - id)) state)" '0 2 done failed'
    equal "$(cgsched show --json "$id" | jq -c '.limits | [.cpus, .memory, .time]')" '[2,943718400,300]'
}
