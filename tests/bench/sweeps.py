"""Sweeps as a researcher uses them: many values in each task, and the table of results."""

import subprocess
from functools import partial

from figures import compare, heading, interleave, row, verdict
from tools import TRUE, Cgsched, Xargs, timed


def batches(count: int = 1_000_000, size: int = 100) -> None:
    lines = "".join(f"file-{i}.dat\n" for i in range(count))

    def ours() -> float:
        with Cgsched() as cgsched:
            submit = partial(cgsched, "submit", "--each=-", f"--batch={size}", TRUE, "{}", input=lines)
            return count / timed(lambda: cgsched("wait", submit()))

    def theirs() -> float:
        with Xargs() as xargs:
            return count / timed(lambda: xargs.run("xargs", f"-n{size}", f"-P{xargs.slots}", TRUE, input=lines))

    rates = interleave({"ours": ours, "xargs": theirs})
    heading("measure", "cgsched", "peer", "ratio", "target")
    compare(f"`--batch {size}` over {count:,} lines", rates["ours"], f"`xargs -n{size}`", rates["xargs"], "/s", least=0.9)


def results(count: int = 100_000) -> None:
    """Each task writes a file with three keys. The daemon is restarted, so that all are read from the store."""
    line = 'echo "{\\"loss\\": 0.{seed}$$, \\"accuracy\\": 0.{lr}$$, \\"epochs\\": {seed}}" >"$CGSCHED_RESULT"'
    with Cgsched() as cgsched:
        grid = "--grid=lr=1-100", f"--grid=seed=1-{count // 100}"
        cgsched("wait", cgsched("submit", "-c0", "--max-running=16", *grid, "--shell", line))
        cgsched.shut_down()
        cgsched.start()
        assert sum(task["loss"] > 0 for task in cgsched.json("results", "--all")) == count

        def measure(words: str) -> float:
            argv = [cgsched.program, *words.split(), "--all"]
            return timed(lambda: subprocess.run(argv, env=cgsched.env, stdout=subprocess.DEVNULL, check=True))

        commands = "results", "results --csv", "results --json", "results --sort loss --desc --top 10"
        rivals = {f"`{words}`": partial(measure, words) for words in commands}
        read_files = partial(cgsched.run, "sh", "-c", "find scheduler/data/*/results -type f | xargs cat")
        times = interleave(rivals | {"`find` and `cat` of their files": partial(timed, read_files)})
    heading(f"for {count:,} tasks", "time", "target")
    for words, figure in times.items():
        row(words, figure.text("s"), verdict(figure.median, most=2, unit=" s") if "results" in words else "")
