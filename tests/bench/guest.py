"""The sweep with the cpu, memory and pids controllers on, for a machine that has them."""

import sys
from functools import partial

from figures import compare, heading, interleave
from speed import COLUMNS, rate
from tools import Cgsched, Xargs

COUNT = 1000  # emulation is slow


def main() -> None:
    with Cgsched() as cgsched:
        enforced = cgsched.json("info")["enforced"]
    if any(enforced[limit] != "cgroup" for limit in ("cpu", "memory", "pids")):
        sys.exit(f"tasks lack a controller here ({enforced}): run `make bench-vm`")

    rates = interleave({"cgsched": partial(rate, Cgsched, COUNT), "xargs": partial(rate, Xargs, COUNT)})
    heading(*COLUMNS)
    compare(f"{COUNT:,} tasks, with controllers", rates["cgsched"], "xargs", rates["xargs"], "/s")


if __name__ == "__main__":
    main()
