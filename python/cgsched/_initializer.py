"""In a worker: runs an executor's initializer, and hands the globals that it has set to each call.

A function of `__main__` travels with its own copy of the globals that it uses. So without this, a
call would not see what an initializer has assigned to one.
"""

from __future__ import annotations

import types
import weakref
from collections.abc import Callable
from typing import Any

from . import _pickling

Namespace = dict[str, Any]


class Initializer:
    def __init__(self, data: memoryview, finish: Callable[[Any], object]) -> None:
        """`data` is the function and its arguments. `finish` awaits what it returns, if need be."""
        functions: list[types.FunctionType] = []
        classes: weakref.WeakSet[type] = weakref.WeakSet()
        function, args = _pickling.load_value(data, (), functions.append, classes)
        # The initializer's globals, by the name of their module.
        self._kept = {each.__globals__.get("__name__"): each.__globals__ for each in functions}
        # The functions among them. A call uses its own copies, which share that call's globals.
        self._functions = {
            (module, name): value
            for module, kept in self._kept.items()
            for name, value in kept.items()
            if isinstance(value, types.FunctionType)
        }
        # The globals of the running call, each with what it was lent.
        self._lent: dict[int, tuple[Namespace, Namespace]] = {}

        finish(function(*args))
        values = (value for kept in self._kept.values() for value in kept.values())
        self.classes = [*classes, *(value for value in values if isinstance(value, type))]

    def lend(self, function: types.FunctionType) -> None:
        """Puts the initializer's globals in place of those that came with a call's function."""
        namespace = function.__globals__
        module = namespace.get("__name__")
        lent = {
            name: value
            for name, value in self._kept.get(module, {}).items()
            if (module, name) not in self._functions or self._functions[module, name] is not value
        }
        if lent:
            namespace.update(lent)
            self._lent[id(namespace)] = namespace, lent

    def take_back(self) -> None:
        """Keeps what the call has assigned to them, for the next call."""
        while self._lent:
            namespace, lent = self._lent.popitem()[1]
            for name, value in lent.items():
                if namespace.get(name, value) is not value:
                    self._kept[namespace.get("__name__")][name] = namespace[name]
