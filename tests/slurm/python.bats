#!/usr/bin/env bats
# Python functions on the cluster.

load ../python/helpers
load helpers

@test "calls go to Slurm with their inputs, and bring back values, logs and exceptions" {
    python <<'EOF'
def measure(data, extra):
    print("measuring")
    return len(data) + extra, os.environ["SLURMD_NODENAME"], os.environ["OMP_NUM_THREADS"]
def fail():
    raise KeyError("far away")
with cgsched.Executor() as pool:
    cluster = pool.options(on="slurm", mem="200M")
    measured = cluster.options(node="n2").submit(measure, pool.put(bytes(1 << 20)), pool.submit(abs, -1))
    large, failed = cluster.submit(bytes.upper, b"a" * (1 << 20)), cluster.submit(fail)
    nested = cluster.submit(lambda: pool.submit(int).result())
    equal(pool.submit(list, measured).result(), [(1 << 20) + 1, "n2", "1"])
    equal((measured.stdout(), measured.record()["name"]), (b"measuring\n", "measure"))
    assert measured.record()["slurm_job_id"] and large.result() == b"A" * (1 << 20)
    assert isinstance(failed.exception(), KeyError), failed.exception()
    contains(failed.exception().__cause__, "in fail")
    equal(nested.exception().kind, "NotSupported")

    automatic = pool.options(on="auto").submit(int)
    assert automatic.result() == 0 and "slurm_job_id" not in automatic.record()
    sleeper = cluster.submit(lambda: (write("asleep", 1), time.sleep(999)))
    written("asleep")
    assert sleeper.cancel()
EOF
}
