#!/usr/bin/env bats
# The calls that Nextflow, PyTorch Lightning and batchspawner make, as read from their source. The
# programs themselves are not run.
# shellcheck disable=SC2016 # the jobs' shells expand these

load helpers

@test "Nextflow's calls: a task, an array, the table of states, its warning and a cancel" {
    cat >.command.run <<END
#!/bin/bash
#SBATCH -J nf-ALIGN_(1)
#SBATCH -o $PWD/.command.log
#SBATCH --no-requeue
#SBATCH --signal B:USR2@30
#SBATCH -c 2
#SBATCH -t 01:00:00
#SBATCH --mem 512M
#SBATCH -p batch
trap 'echo 140 >.exitcode; exit 140' TERM INT USR2
echo began
sleep 999 &
wait
END
    printf '%s\n' '#!/bin/bash' '#SBATCH --array 0-2' '#SBATCH -o /dev/null' \
        'echo 0 >.exitcode$SLURM_ARRAY_TASK_ID' >.array.run
    table() { squeue --noheader -o '%i %t' -t all -u "$USER" "$@" | sort | paste -sd,; }

    equal "$(sbatch .command.run)" 'Submitted batch job 1'
    array=$(sbatch <.array.run | sed 's/^Submitted batch job //')
    equal "$(sbatch .command.run)" 'Submitted batch job 5'
    wait_for_file .command.log
    wait_for_state 1 running
    equal "$(table)" "1 R,${array}_[0-2] PD,5 PD"
    scancel 5
    # Within 30 s of the time limit now.
    cgsched set --time 31s 1
    run -1 cgsched wait 1-5
    equal "$(cat .exitcode .exitcode0 .exitcode2 | paste -sd' ')" '140 0 0'
    # It names the partition that it submitted to, which here was the default queue.
    equal "$(table -p batch | tr , '\n' | grep -v _ | paste -sd,)" '1 F,5 CA'
    equal "$(table)" "1 F,${array}_0 CD,${array}_1 CD,${array}_2 CD,5 CA"
}

@test "Lightning's calls: the variables of each rank, and a requeue from rank 0 on SIGUSR1" {
    cat >train.py <<'END'
import os, signal, subprocess, time
env = os.environ
rank = int(env["SLURM_PROCID"])
assert env["SLURM_JOB_NAME"] not in ("bash", "interactive")
assert env["SLURM_NTASKS"] == env["SLURM_NTASKS_PER_NODE"] == "2" and env["SLURM_NNODES"] == "1"
assert int(env["SLURM_LOCALID"]) == rank and env["SLURM_NODEID"] == "0"
assert env["SLURM_NODELIST"] == os.uname().nodename.split(".")[0]

def on_warning(*_):
    open(f"checkpoint{rank}", "w").close()
    if rank == 0:
        assert subprocess.call(["scontrol", "requeue", "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format(**env)]) == 0

if not os.path.exists(f"checkpoint{rank}"):
    signal.signal(signal.SIGUSR1, on_warning)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1) if os.path.exists(f"checkpoint{rank}") else None)
    with open(f"began{rank}", "w") as file:
        file.write("yes")
    time.sleep(999)
print("resumed", rank)
END
    sbatch --array=7 --nodes=1 --ntasks-per-node=2 --time=60 --signal=SIGUSR1@90 -o out --wrap='srun python3 train.py'
    wait_for_file began0
    wait_for_file began1
    # The second run must not start under the short limit.
    cgsched drain
    cgsched set --time 91s 1
    wait_until test -e checkpoint0
    cgsched set --time 1h 1
    cgsched undrain
    cgsched wait 1
    equal "$(sort out | paste -sd,) $(field 1 attempt)" 'resumed 0,resumed 1 2'
}

@test "batchspawner's calls: a script on stdin with a few variables, its state and host, and a cancel" {
    status() { squeue -h -j "$1" -o '%T %B'; }
    cat >script <<END
#!/bin/bash
#SBATCH --output=$PWD/jupyterhub_slurmspawner_%j.log
#SBATCH --job-name=spawner-jupyterhub
#SBATCH --chdir=$HOME
#SBATCH --export=PATH,JUPYTERHUB_API_TOKEN
#SBATCH --get-user-env=L
#SBATCH --cpus-per-task=2
set -euo pipefail
trap 'echo SIGTERM received' TERM
srun sh -c 'echo "\$JUPYTERHUB_API_TOKEN \${HUB_SECRET-unset} \$PWD"; exec sleep 999'
echo "jupyterhub-singleuser ended gracefully"
END
    export JUPYTERHUB_API_TOKEN=token HUB_SECRET=secret
    equal "$(sbatch --parsable <script) $(sbatch --parsable <script)" '1 2'
    wait_for_file jupyterhub_slurmspawner_1.log
    equal "$(<jupyterhub_slurmspawner_1.log)" "token unset $HOME"
    wait_for_state 1 running
    equal "$(status 1)" "RUNNING $(hostname -s)"
    equal "$(status 2 | cut -d' ' -f1)" PENDING

    scancel 2
    scancel 1
    run -1 cgsched wait 1-2
    [[ $(status 1) != *@(RUNNING|COMPLETING|PENDING|CONFIGURING)* ]]
    contains "$(<jupyterhub_slurmspawner_1.log)" 'SIGTERM received'
}
