#!/usr/bin/env bats
# The real dask-jobqueue and Parsl, which submit jobs that run their own workers.

load helpers

@test "dask-jobqueue starts workers, computes on them, and cancels them" {
    run_python <<'END'
from dask.distributed import Client
from dask_jobqueue import SLURMCluster

with SLURMCluster(cores=1, memory="1GiB", walltime="00:10:00", queue="normal", account="lab",
                  interface="lo", log_directory="logs", local_directory="scratch",
                  scheduler_options={"dashboard": False}) as cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2)
    assert client.submit(sum, client.map(lambda x: x * x, range(10))).result() == 285
    assert sorted(client.run(lambda: os.environ["SLURM_JOB_ID"]).values()) == ["1", "2"]
END
    run cgsched wait 1-2
    equal "$(squeue --noheader)" ''
    equal "$(cgsched show --json 2 | jq -c '[.name, .limits.memory, .limits.time]')" '["dask-worker",1073741824,600]'
    contains "$(<logs/dask-worker-2.err)" 'Start worker at'
}

@test "Parsl starts a block through srun, follows its state, and cancels it" {
    PATH=$PATH:${CLIENTS_PYTHON%/*} run_python <<'END'
import parsl
from parsl.jobs.states import JobState
from parsl.launchers import SrunLauncher
from parsl.providers import SlurmProvider

@parsl.python_app
def square(x):
    import os
    return x * x, os.environ["SLURM_JOB_ID"], os.environ["SLURM_STEP_ID"]

provider = SlurmProvider(walltime="00:10:00", max_blocks=1, launcher=SrunLauncher())
executor = parsl.HighThroughputExecutor(address="127.0.0.1", provider=provider, max_workers_per_node=1)
with parsl.load(parsl.Config(executors=[executor], strategy_period=0.5)):
    assert [future.result() for future in map(square, range(3))] == [(x, "1", "0") for x in (0, 1, 4)]
    assert provider.status(["1"])[0].state == JobState.RUNNING
END
    run -1 cgsched wait 1
    states_are cancelled
    equal "$(field 1 limits.cpus)" 2 # it asks for --exclusive
}
