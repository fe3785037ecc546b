"""Python calls on cgsched, on Ray and on ProcessPoolExecutor. `make bench-python` runs this.

Ray looks for a network, so this must run where there is nothing but loopback. It must also have a
PID namespace to itself, by which it finds all the processes of a rival.
"""

import compileall
import json
import os
import platform
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from figures import ROUNDS, Figure, heading, row, verdict
from tools import BUILD, SLOTS

HERE = Path(__file__).resolve().parent
RIVALS = os.environ.get("RIVALS", "cgsched ray pool").split()

# The key, the row, its unit and scale, and the least or the most that ours may be against Ray.
MEASURES: list[tuple[str, str, str, float, float | None, float | None]] = [
    ("calls_singly", "calls, one at a time", "/s", 1, 3, None),
    ("calls_at_once", "calls, 5,000 submitted and then awaited", "/s", 1, 3, None),
    ("actor_singly", "actor calls, one at a time", "/s", 1, 1.5, None),
    ("actor_at_once", "actor calls, 5,000 submitted and then awaited", "/s", 1, 3, None),
    ("put", "`put` of 100 MB, not synced", "/s", 1, 0.5, None),
    ("put_synced", "the same, synced to disk", "/s", 1, None, None),
    ("start", "from `import` to the first result", "s", 1, None, 0.1),
    ("memory", "memory of all its processes", "MB", 1e-6, None, 0.1),
]


def end_all_others() -> None:
    """Leaves nothing of a rival in this PID namespace, of which this is the first process."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()


def run_rival(name: str, packages: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="cgsched-bench-") as folder:
        env = os.environ | {
            "HOME": folder,
            "CGSCHED_DIR": f"{folder}/scheduler",
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "PYTHONPATH": str(packages),
            "RAY_TMPDIR": folder,
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        try:
            argv = [sys.executable, str(HERE / "function_rivals.py"), name]
            subprocess.run(argv, env=env, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        finally:
            if name == "cgsched":
                subprocess.run(["cgsched", "halt", "--force"], env=env, capture_output=True)
            end_all_others()
        measured: dict[str, float] = json.loads(Path(folder, "figures.json").read_text())
        return measured


def report(figures: dict[str, dict[str, Figure]]) -> None:
    heading("measure", "cgsched", "Ray", "the process pool", "against Ray", "target")
    for key, what, unit, scale, least, most in MEASURES:
        found = [figures[name].get(key) for name in ("cgsched", "ray", "pool")]
        ours, ray = found[0], found[1] or figures["ray"].get(key.removesuffix("_synced"))
        ratio = ours.median / ray.median if ours and ray else None
        row(
            what,
            *(figure.text(unit, scale) if figure else "" for figure in found),
            f"{ratio:.2f}" if ratio else "",
            verdict(ratio, least=least, most=most) if ratio and (least or most) else "",
        )


def main() -> None:
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this needs namespaces of its own: run it with 'make bench-python'")
    print(f"{SLOTS} cores, Python {platform.python_version()}, {ROUNDS} rounds, "
          f"load {os.getloadavg()[0]:.1f} at the start")

    figures: dict[str, dict[str, Figure]] = defaultdict(dict)
    with tempfile.TemporaryDirectory(prefix="cgsched-bench-") as packages:
        # Compiled beforehand, as an installed package is.
        shutil.copytree(HERE.parents[1] / "python/cgsched", Path(packages, "cgsched"))
        compileall.compile_dir(packages, quiet=1)
        for _ in range(ROUNDS):
            for name in RIVALS:
                for key, value in run_rival(name, Path(packages)).items():
                    figures[name].setdefault(key, Figure([])).samples.append(value)
    report(figures)


if __name__ == "__main__":
    main()
