"""What Slurm's commands cost on cgsched: for an array, with a long history, and under submitit."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from figures import SHORT_ROUNDS, compare, heading, interleave, row, verdict
from history import add_history, settle
from speed import COLUMNS
from tools import Cgsched, Slurm, Tool, timed

# It polls more often than submitit's result() does, whose steps of a second would hide differences.
SUBMITIT_MAP = """
import sys, time, submitit
cluster, count = sys.argv[1], int(sys.argv[2])
executor = submitit.AutoExecutor("logs", cluster=cluster)
start = time.perf_counter()
jobs = executor.map_array(abs, range(0, -count, -1))
for job in jobs:
    while not job.done():
        time.sleep(0.02)
assert [job.result() for job in jobs] == list(range(count))
print(time.perf_counter() - start)
"""


class CgschedAsSlurm(Cgsched):
    """A scheduler whose commands come first in PATH, under Slurm's names."""

    def start(self) -> None:
        super().start()
        self.commands = Path(self.run(Cgsched.program, "slurm-path"))
        self.env["PATH"] = f"{self.commands}:{self.env['PATH']}"


def sbatch_array(count: int = 5000) -> None:
    def rate(submit: Callable[[CgschedAsSlurm, Path], object]) -> float:
        with CgschedAsSlurm() as cgsched:
            script = cgsched.folder / "empty"
            script.write_text("#!/bin/sh\n")
            script.chmod(0o755)
            return count / timed(lambda: (submit(cgsched, script), cgsched("wait", f"1-{count}")))

    array = f"--array=1-{count}"
    rates = interleave({
        "sbatch": partial(rate, lambda cgsched, script: cgsched.run(cgsched.commands / "sbatch", array, script)),
        "native": partial(rate, lambda cgsched, script: cgsched("submit", array, "--", script)),
    })
    heading(*COLUMNS)
    compare(f"`sbatch --array` of {count:,} empty scripts", rates["sbatch"], "`submit --array`", rates["native"],
            "/s", least=0.8)


def slurm_queries(count: int = 100_000) -> None:
    with CgschedAsSlurm() as cgsched:
        add_history(cgsched, count)
        cgsched.repeat(10, f"{cgsched.commands}/sbatch --hold --wrap true")
        settle(cgsched)

        def command(line: str) -> float:
            return timed(lambda: cgsched.repeat(20, f"{cgsched.commands}/{line}")) / 20

        lines = [f"sacct -j {count // 2}", "squeue"]
        assert "CANCELLED" in cgsched.run(cgsched.commands / "sacct", "-j", count // 2)
        assert len(cgsched.run(cgsched.commands / "squeue", "-h").splitlines()) == 10
        times = interleave({line: partial(command, line) for line in lines}, SHORT_ROUNDS)
    heading(f"with {count:,} ended jobs and 10 queued", "cgsched", "target")
    for line, figure in times.items():
        row(f"`{line}`", figure.text("ms", 1e3), verdict(figure.median * 1e3, most=20, unit=" ms"))


def submitit(count: int = 200) -> None:
    python = Path(os.environ.get("CLIENTS_PYTHON", ""))
    if not python.is_file():
        print("\nsubmitit is not measured: `make clients-env` installs it.")
        return

    def seconds(make: Callable[[], Tool], cluster: str) -> float:
        with make() as tool:
            return float(tool.run(python, "-c", SUBMITIT_MAP, cluster, count).split()[-1])  # after any warnings

    times = interleave({
        "ours": partial(seconds, CgschedAsSlurm, "slurm"),
        "local": partial(seconds, Tool, "local"),
    })
    heading(*COLUMNS)
    what = f"a submitit map of {count} brief jobs"
    compare(what, times["ours"], "its local executor", times["local"], "s")
    if Slurm.is_there():
        slurm = interleave({"slurm": partial(seconds, Slurm, "slurm")}, rounds=1)["slurm"]
        compare(what, times["ours"], "Slurm", slurm, "s")
