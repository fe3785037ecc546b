#!/usr/bin/env python3
"""Submits the job script that Snakemake names last, and prints the task's id.

Arguments before it go to `cgsched submit`.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

# A resource, its flag, and the unit in which Snakemake gives it.
FLAGS = (
    ("mem_mb", "--mem", "M"),
    ("runtime", "--time", "m"),
    ("gpu", "--gpus", ""),
    ("gpus", "--gpus", ""),
    ("nvidia_gpu", "--gpus", ""),
    ("on", "--on", ""),
    ("slurm_partition", "--partition", ""),
    ("slurm_account", "--account", ""),
)


def read_properties(script: Path) -> Any:
    for line in script.read_text(errors="surrogateescape").splitlines():
        if line.startswith("# properties = "):
            return json.loads(line.partition("=")[2])
    sys.exit(f"{script} has no line of properties: a custom job script needs '# properties = ...'")


def main() -> None:
    script = Path(sys.argv[-1])
    job = read_properties(script)
    resources = job.get("resources", {})
    flags = {
        "--name": job.get("rule") or job.get("groupid", "job"),
        # Each run of Snakemake has a folder of its own for these scripts.
        "--group": "snakemake" + script.parent.suffix,
        "--cpus": job.get("threads", 1),
    }
    for name, flag, unit in FLAGS:
        value = resources.get(name)
        if value:
            flags[flag] = value if isinstance(value, str) else f"{value}{unit}"

    words = [f"{flag}={value}" for flag, value in flags.items()]
    os.execvp("cgsched", ["cgsched", "submit", *sys.argv[1:-1], *words, "--", str(script)])


if __name__ == "__main__":
    main()
