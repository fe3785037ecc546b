"""What a new user of the wheel runs. It prints one line for each result."""

import cgsched


class Counter:
    def __init__(self, start: int) -> None:
        self.total = start

    def add(self, step: int) -> int:
        self.total += step
        return self.total


def fit(data: bytes, rate: int) -> int:
    return len(data) * rate


with cgsched.Executor() as pool:
    data = pool.put(bytes(1_000_000))
    fits = [pool.options(mem="200M").submit(fit, data, rate) for rate in (1, 3, 2)]
    print("best", pool.submit(max, *fits).result())
    counter = pool.actor(Counter, start=1)
    print("counter", counter.add(5).result())
