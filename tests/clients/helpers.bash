# For tests of programs that were written for Slurm. Each gets a scheduler with 2 CPUs, and finds
# cgsched's commands first in its PATH. $CLIENTS_PYTHON has the Python packages.

load ../e2e/helpers

setup() {
    scheduler_setup
    settings 'cpus = 2' 'mem = 4G'
    local folder name
    folder=$(cgsched slurm-path)
    # Slurm itself may be installed, and must not answer in place of a command that is missing.
    for name in sbatch srun salloc squeue scancel sacct sinfo scontrol sacctmgr; do
        [[ -x $folder/$name ]]
    done
    USER=$(id -un)
    export PATH=$folder:$PATH HOME=$BATS_TEST_TMPDIR USER
}

# Runs the Python program on stdin from a file, as its functions must have a source.
run_python() {
    cat - /dev/fd/4 4<&0 >program.py <<'END'
import os, pathlib, subprocess, time

def until(condition):
    while not condition():
        time.sleep(0.1)
END
    "$CLIENTS_PYTHON" program.py 3>&-
}

# The states of all tasks, in the order of their ids.
states() {
    cgsched list --json --all | jq -r 'sort_by(.id) | map(.state) | join(" ")'
}

# states_are STATE...
states_are() {
    [[ $(states) == "$*" ]]
}
