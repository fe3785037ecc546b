"""Runs functions, actors and commands as tasks of cgsched, in the manner of concurrent.futures.

with cgsched.Executor() as pool:
    data = pool.put(big_array)
    fits = [pool.options(mem="4G").submit(fit, data, rate) for rate in rates]
    best = pool.submit(pick, *fits).result()
"""

TYPE_CHECKING = False  # importing typing would slow down the `cgsched` command of a wheel
if TYPE_CHECKING:
    from ._actor import Actor, Method
    from ._client import Client
    from ._errors import Error, RemoteTraceback, TaskFailed
    from ._executor import Executor
    from ._future import Future, Stored

__all__ = [
    "Actor",
    "Client",
    "Error",
    "Executor",
    "Future",
    "Method",
    "RemoteTraceback",
    "Stored",
    "TaskFailed",
]

# A name is imported on first use, as workers and the command need few of them.
_MODULES = {
    "_actor": ("Actor", "Method"),
    "_client": ("Client",),
    "_errors": ("Error", "Record", "RemoteTraceback", "TaskFailed"),
    "_executor": ("Executor",),
    "_future": ("Future", "Stored"),
    "_options": ("Command", "Value", "Word"),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(__import__(module, globals(), None, [name], 1), name)
                return globals()[name]
        raise AttributeError(f"module 'cgsched' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
