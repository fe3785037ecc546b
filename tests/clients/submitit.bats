#!/usr/bin/env bats
# The real submitit, which takes cgsched for a Slurm cluster.

load helpers

@test "submitit runs an array and a job of two tasks, and reports an exception" {
    run_python <<'END'
import submitit

def square(x):
    print("squaring", x)
    if x == 2:
        raise ValueError("not two")
    return x * x, submitit.JobEnvironment().array_task_id

def place():
    job = submitit.JobEnvironment()
    print("rank", job.global_rank)
    return job.global_rank, job.num_tasks, os.environ["CGSCHED_CPUS"]

executor = submitit.AutoExecutor("logs/%j")
assert executor.cluster == "slurm"
executor.update_parameters(timeout_min=5, mem_gb=1, slurm_partition="gpu", slurm_array_parallelism=2)
jobs = executor.map_array(square, range(4))
assert [job.job_id.split("_")[1] for job in jobs] == ["0", "1", "2", "3"]
assert [jobs[i].result() for i in (0, 1, 3)] == [(0, "0"), (1, "1"), (9, "3")]
assert "ValueError: not two" in str(jobs[2].exception())
until(lambda: [job.get_info(mode="force")["State"] for job in jobs]
      == ["COMPLETED", "COMPLETED", "FAILED", "COMPLETED"])
# srun relays the output, which is therefore whole only when the job has ended.
assert "squaring 3" in jobs[3].stdout()

executor.update_parameters(tasks_per_node=2)
job = executor.submit(place)
assert job.results() == [(0, 2, "2"), (1, 2, "2")]
until(lambda: job.get_info(mode="force")["State"] == "COMPLETED")
assert "rank 1" in job.task(1).stdout() and "rank 1" not in job.task(0).stdout()
END
    equal "$(cgsched show --json 1 | jq -c '.limits | [.memory, .time]')" '[1073741824,300]'
}

@test "submitit cancels a job that runs and one that waits" {
    run_python <<'END'
import submitit

def stay():
    pathlib.Path("pid").write_text(str(os.getpid()))
    time.sleep(999)

executor = submitit.AutoExecutor("logs")
executor.update_parameters(cpus_per_task=2)
running, waiting = executor.submit(stay), executor.submit(stay)
until(lambda: os.path.exists("pid") and os.path.getsize("pid") > 0)
until(lambda: running.get_info(mode="force")["State"] != "PENDING")
assert [job.get_info(mode="force")["State"] for job in (running, waiting)] == ["RUNNING", "PENDING"]
# submitit only logs SIGTERM, so the job lasts for its grace time, which is cut short after that.
subprocess.run(["cgsched", "set", "--grace", "1h", running.job_id], check=True)
waiting.cancel()
running.cancel()
until(lambda: "Bypassing signal SIGTERM" in running.stderr())
subprocess.run(["cgsched", "cancel", "--grace", "100ms", running.job_id], check=True)
for job in waiting, running:
    until(lambda: job.get_info(mode="force")["State"].startswith("CANCELLED"))
    assert job.done()
END
    is_gone "$(<pid)"
    states_are cancelled cancelled
}

@test "submitit saves a checkpoint and requeues, at the time limit and when it is pre-empted" {
    run_python <<'END'
import submitit

class Training(submitit.helpers.Checkpointable):
    epoch = 0

    def __call__(self):
        self.epoch += 1
        print("epoch", self.epoch)
        if self.epoch == 1:
            time.sleep(999)
        return self.epoch, os.environ["SLURM_RESTART_COUNT"]

executor = submitit.AutoExecutor("logs")
executor.update_parameters(timeout_min=10, slurm_signal_delay_s=300)
timed_out, = executor.submit_array([Training()])
executor.update_parameters(timeout_min=60)
preempted = executor.submit(Training())
until(lambda: all("epoch 1" in (job.stdout() or "") for job in (timed_out, preempted)))
preempted._interrupt()

# A shorter limit brings the warning at once. The second run must not start under it.
subprocess.run("cgsched drain && cgsched set --time 301s 1", shell=True, check=True)
until(lambda: timed_out.get_info(mode="force")["State"] == "PENDING")
subprocess.run("cgsched set --time 10m 1 && cgsched undrain", shell=True, check=True)

for job, cause in (timed_out, "timed-out"), (preempted, "preempted"):
    assert job.result() == (2, "1")
    assert f"this job is {cause}" in job.stderr()
    assert "epoch 1" in job.stdout() and "epoch 2" in job.stdout()
END
    cgsched wait 1-2
    equal "$(field 1 attempt) $(field 2 attempt)" '2 2'
}
