"""Runs cgsched beside its peers and prints Markdown. Arguments name the parts to run."""

import os
import platform
import sys
from collections.abc import Callable

import containment
import growth
import history
import rules
import scale
import slurm_commands
import speed
import sweeps
from figures import ROUNDS
from tools import SLOTS

PARTS: dict[str, Callable[[], None]] = {
    "throughput": speed.throughput,
    "container": speed.container,
    "commands": speed.commands,
    "chain": speed.chain,
    "cancel": speed.cancel,
    "calls": speed.calls,
    "batches": sweeps.batches,
    "results": sweeps.results,
    "million": scale.million,
    "long_queues": scale.long_queues,
    "shapes": scale.shapes,
    "rules": rules.rules,
    "history": history.history,
    "growth": growth.growth,
    "footprint": scale.footprint,
    "sampling": scale.sampling,
    "containment": containment.containment,
    "slurm": speed.slurm,
    "sbatch_array": slurm_commands.sbatch_array,
    "slurm_queries": slurm_commands.slurm_queries,
    "submitit": slurm_commands.submitit,
}


def main(names: list[str]) -> None:
    for name in names:
        if name not in PARTS:
            sys.exit(f"the benchmark has no part '{name}': choose from {', '.join(PARTS)}")
    kernel = ".".join(platform.release().split(".")[:2])
    print(f"{SLOTS} cores, Linux {kernel}, {ROUNDS} rounds, load {os.getloadavg()[0]:.1f} at the start")
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
