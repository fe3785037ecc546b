"""Notices when the program reloads one of its modules, of which warm workers have the old code."""

from __future__ import annotations

import itertools
import operator
import os
import sys
import types
from typing import Any

from ._library import PACKAGE

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
# From IPython 9, %autoreload patches an edited module's functions in place, without a reload.
_AUTORELOAD = "IPython.extensions.autoreload"


def _is_users(origin: object) -> bool:
    """Installed libraries are left out, as checking thousands of modules would slow each call."""
    return (
        isinstance(origin, str)
        and "/" in origin
        and "-packages/" not in origin
        and not origin.startswith((f"{_STANDARD_LIBRARY}/", f"{PACKAGE}/"))
    )


def _modified_at(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:  # as for a module in a zip file
        return None


class Modules:
    """The program's own modules, each as it was when first seen."""

    def __init__(self) -> None:
        self._seen = {"__main__"}  # which travels by value
        self._count = 0
        # The items of these lists correspond. Reloading a module gives it a new __spec__.
        self._names: list[str] = []
        self._modules: list[types.ModuleType] = []
        self._namespaces: list[dict[str, Any]] = []
        self._specs: list[object] = []
        self._times: dict[str, int | None] = {}  # of their files
        self._add_new()

    def are_current(self) -> bool:
        """False once one of them has been reloaded, or taken out of sys.modules.

        Under %autoreload, also once its file has changed.
        """
        if len(sys.modules) != self._count:
            self._add_new()
        if not self._names:
            return True
        if _AUTORELOAD in sys.modules and any(
            _modified_at(path) != time for path, time in self._times.items()
        ):
            return False
        modules = map(sys.modules.get, self._names)
        specs = map(dict.get, self._namespaces, itertools.repeat("__spec__"))
        return all(map(operator.is_, modules, self._modules)) and all(
            map(operator.is_, specs, self._specs)
        )

    def _add_new(self) -> None:
        modules = sys.modules.copy()
        self._count = len(modules)
        for name in modules.keys() - self._seen:
            self._seen.add(name)
            module = modules[name]
            if not issubclass(type(module), types.ModuleType):
                continue
            namespace = object.__getattribute__(module, "__dict__")  # vars() would load a lazy one
            spec = namespace.get("__spec__")
            origin = getattr(spec, "origin", "")
            if _is_users(origin):
                self._times[origin] = _modified_at(origin)
                self._names.append(name)
                self._modules.append(module)
                self._namespaces.append(namespace)
                self._specs.append(spec)
