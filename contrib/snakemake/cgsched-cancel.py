#!/usr/bin/env python3
"""Cancels the tasks that Snakemake names, and the rest of their runs.

It cancels by group, as Ctrl-C can come after a submit but before Snakemake has noted the id.
Snakemake kills this script after two seconds; the cancel goes on without it.
"""

import json
import subprocess
import sys


def main() -> int:
    # A range, unlike a single id, may have tasks that were cleaned away.
    ids = {int(word) for word in sys.argv[1:] if word.isdigit()}
    if not ids:
        return 0
    listing = subprocess.check_output(["cgsched", "list", "--json", f"{min(ids)}-{max(ids)}"])
    groups = {task["group"] for task in json.loads(listing) if task["id"] in ids}

    cancel = ["cgsched", "cancel", "--grace=1s"]
    cancels = [
        subprocess.Popen([*cancel, f"--group={group}"], stdout=subprocess.DEVNULL)
        for group in groups
        if group and group.startswith("snakemake")
    ]
    return max((process.wait() for process in cancels), default=0)


if __name__ == "__main__":
    sys.exit(main())
