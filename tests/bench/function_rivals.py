"""Measures the rival that the argument names, in a fresh interpreter, for functions.py."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any

SINGLY, AT_ONCE, WARM_UP, PUTS = 1000, 5000, 200, 10
CORES = len(os.sched_getaffinity(0))


def double(number: int) -> int:
    return 2 * number


class Doubler:
    def double(self, number: int) -> int:
        return 2 * number


class Rival:
    """Each is used as its own manual suggests, with its defaults."""

    call: Callable[[int], Any]

    def results(self, futures: list[Any]) -> list[int]:
        return [future.result() for future in futures]

    def start_actor(self) -> Callable[[int], Any] | None:
        return None

    def puts(self) -> dict[str, Callable[[Any], object]]:
        return {}


class Cgsched(Rival):
    def __init__(self) -> None:
        self.pool = importlib.import_module("cgsched").Executor()
        self.call = lambda number: self.pool.submit(double, number)

    def start_actor(self) -> Callable[[int], Any]:
        method: Callable[[int], Any] = self.pool.actor(Doubler).double
        return method

    def puts(self) -> dict[str, Callable[[Any], object]]:
        return {"put": lambda value: self.pool.put(value, durable=False), "put_synced": self.pool.put}


class Ray(Rival):
    def __init__(self) -> None:
        self.ray = importlib.import_module("ray")
        self.ray.init(num_cpus=CORES, include_dashboard=False, _node_ip_address="127.0.0.1")
        self.call = self.ray.remote(double).remote

    def results(self, futures: list[Any]) -> list[int]:
        return list(self.ray.get(futures))

    def start_actor(self) -> Callable[[int], Any]:
        self.actor = self.ray.remote(Doubler).remote()
        method: Callable[[int], Any] = self.actor.double.remote
        return method

    def puts(self) -> dict[str, Callable[[Any], object]]:
        return {"put": self.ray.put}


class Pool(Rival):
    def __init__(self) -> None:
        self.pool = importlib.import_module("concurrent.futures").ProcessPoolExecutor(CORES)
        self.call = lambda number: self.pool.submit(double, number)


def rate(count: int, action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return count / (time.perf_counter() - start)


def measure_calls(rival: Rival, call: Callable[[int], Any], kind: str) -> dict[str, float]:
    def at_once(numbers: range) -> None:
        assert rival.results([call(n) for n in numbers]) == [2 * n for n in numbers]

    def singly() -> None:
        for n in range(SINGLY):
            at_once(range(n, n + 1))

    at_once(range(WARM_UP))
    return {
        f"{kind}_singly": rate(SINGLY, singly),
        f"{kind}_at_once": rate(AT_ONCE, lambda: at_once(range(AT_ONCE))),
    }


def measure_put(put: Callable[[Any], object]) -> float:
    """Each value is let go at once, so its room can be used again."""
    array = importlib.import_module("numpy").ones(100_000_000, dtype="uint8")

    def repeat(count: int) -> None:
        for _ in range(count):
            put(array)

    repeat(2)
    return rate(PUTS, lambda: repeat(PUTS))


def memory() -> int:
    """The proportional set size of all processes in the PID namespace but functions.py."""
    total = 0
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/smaps_rollup") as file:
                lines = file.readlines() if pid != "1" else []
        except (ProcessLookupError, FileNotFoundError):
            continue
        total += sum(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss:"))
    return total


def main(name: str) -> None:
    start = time.perf_counter()
    rival: Rival = {"cgsched": Cgsched, "ray": Ray, "pool": Pool}[name]()
    assert rival.results([rival.call(21)]) == [42]
    figures = {"start": time.perf_counter() - start}

    figures |= measure_calls(rival, rival.call, "calls")
    if method := rival.start_actor():
        figures |= measure_calls(rival, method, "actor")
    figures["memory"] = memory()
    figures |= {key: measure_put(put) for key, put in rival.puts().items()}
    with open("figures.json", "w") as file:
        importlib.import_module("json").dump(figures, file)


if __name__ == "__main__":
    main(sys.argv[1])
