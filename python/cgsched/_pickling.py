"""How calls, values and exceptions travel.

A value is a pickle of protocol 5. If it has large buffers, such as those of NumPy arrays, they are
kept out of the pickle, so that a reader can use them where they lie:

    "cgsched5", the number of sections, the size of each   (64 bits each, little-endian)
    the pickle, and then each buffer                       (each starts at a multiple of 64)

In a call, a future is replaced by its position among the call's inputs.
"""

from __future__ import annotations

import contextlib
import functools
import io
import os
import pickle
import pkgutil
import struct
import sys
import traceback
import types
import weakref
from collections.abc import Callable, Collection, Container, Sequence
from typing import Any, Optional, Union

import cloudpickle  # type: ignore[import]

from ._errors import RemoteTraceback
from ._reference import Reference

Part = Union[bytes, memoryview]
# A function, a class or the name of a method, and its arguments.
Call = tuple[Any, Sequence[Any], dict[str, Any]]
# Says what to pickle in place of an object, or gives NotImplemented.
Reducer = Callable[[Any], Any]
# Is given each function that has travelled by value, once that has its globals.
OnFunction = Optional[Callable[[types.FunctionType], object]]

_MAGIC = b"cgsched5"
_EXCEPTION_MAGIC = b"cgschedE"
_ALIGNMENT = 64
_SMALLEST_SECTION = 32 << 10
_PLAIN = frozenset({type(None), bool, int, float, str, bytes})

# Objects that travel by name. For the name of their class: their module, and their names in it.
_SINGLETONS = {
    # The global random generators. `from random import gauss` is a method of one, and SciPy's
    # distributions hold the other. Copies would all draw the same numbers.
    "Random": ("random", ["_inst"]),
    "RandomState": ("numpy.random.mtrand", ["_rand"]),
    # dataclasses compares these by identity. With copies, asdict() finds no fields.
    "_FIELD_BASE": ("dataclasses", ["_FIELD", "_FIELD_CLASSVAR", "_FIELD_INITVAR"]),
    "_MISSING_TYPE": ("dataclasses", ["MISSING"]),
}
_CACHED_FUNCTION = type(functools.cache(abs))

# The classes that this process has pickled. A result does not change them: see _Unpickler.
_sent_classes: weakref.WeakSet[type] = weakref.WeakSet()
# For each class that has arrived by value: the names of its attributes before the first copy was
# applied, and those of the last copy.
_received_classes: weakref.WeakKeyDictionary[type, tuple[set[str], set[str]]]
_received_classes = weakref.WeakKeyDictionary()


class _Sink:
    """Collects a pickle's pieces. Unlike BytesIO it does not copy large bytes objects."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.write = self.parts.append


def _same(value: Any) -> Any:
    return value


def _input(position: int, is_pickle: bool) -> Any:
    raise pickle.UnpicklingError("this call refers to inputs, which only its worker has")


def _is_importable(function: Any) -> bool:
    try:
        found = pkgutil.resolve_name(f"{function.__module__}:{function.__qualname__}")
    except (AttributeError, ImportError, ValueError):
        return False
    return found is function and function.__module__ != "__main__"


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    """cloudpickle sends a function of functools.lru_cache() only by name."""
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    inputs: list[Reference]
    is_edge: Callable[[Reference], bool] | None
    reducer: Reducer | None
    shares_environ: bool  # the reader has taken over this process's environment, and added to it

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Reference):
            if not (self.is_edge and self.is_edge(obj)):
                return _same, (obj.result(),)
            self.inputs.append(obj)
            return _input, (len(self.inputs) - 1, obj._is_pickle)
        if isinstance(obj, type):
            if type(obj).__hash__ is not None:
                _sent_classes.add(obj)
        elif type(obj).__name__ in _SINGLETONS:
            module, names = _SINGLETONS[type(obj).__name__]
            for name in names:
                if obj is getattr(sys.modules.get(module), name, None):
                    return pkgutil.resolve_name, (f"{module}:{name}",)
        elif obj is os.environ and self.shares_environ:
            return pkgutil.resolve_name, ("os:environ",)
        elif type(obj) is _CACHED_FUNCTION and not _is_importable(obj):
            return _cached, (obj.__wrapped__, obj.cache_parameters())  # type: ignore[attr-defined]
        elif type(obj) is functools.cached_property:  # before Python 3.12 it holds a lock
            state = {name: value for name, value in vars(obj).items() if name != "lock"}
            return functools.cached_property, (obj.func,), state
        elif self.reducer and (replaced := self.reducer(obj)) is not NotImplemented:
            return _same, (replaced,)
        return super().reducer_override(obj)


def _dump(
    value: Any,
    is_edge: Callable[[Reference], bool] | None = None,
    reducer: Reducer | None = None,
    shares_environ: bool = False,
) -> tuple[list[Part], list[Any]]:
    sink = _Sink()
    sections = [sink.parts]

    def is_in_band(buffer: pickle.PickleBuffer) -> bool:
        view = buffer.raw()
        if len(view) >= _SMALLEST_SECTION:
            sections.append([view])
        return len(view) < _SMALLEST_SECTION

    pickler = _Pickler(sink, 5, is_in_band)
    pickler.inputs, pickler.is_edge, pickler.reducer = [], is_edge, reducer
    pickler.shares_environ = shares_environ
    pickler.dump(value)
    return sink.parts if len(sections) == 1 else _lay_out(sections), pickler.inputs


def _lay_out(sections: list[list[Part]]) -> list[Part]:
    sizes = [size_of(section) for section in sections]
    parts: list[Part] = [_MAGIC + struct.pack(f"<{len(sizes) + 1}Q", len(sizes), *sizes)]
    end = len(parts[0])
    for size, section in zip(sizes, sections):
        padding = -end % _ALIGNMENT
        parts += (bytes(padding), *section)
        end += padding + size
    return parts


def size_of(parts: Sequence[Part]) -> int:
    return sum(map(len, parts))


def dump_value(value: Any) -> list[Part]:
    """Pickles a value. A future in it is waited for, and replaced by its result."""
    return [pickle.dumps(value, 5)] if type(value) in _PLAIN else _dump(value)[0]


def dump_call(
    call: Call, is_edge: Callable[[Reference], bool], reducer: Reducer | None = None
) -> tuple[list[Part], list[Any]]:
    """Pickles a call, and returns its inputs too: the futures in it for which `is_edge` holds."""
    target, args, kwargs = call
    if type(target) is str and not kwargs and _PLAIN.issuperset(map(type, args)):
        return [pickle.dumps(call, 5)], []
    return _dump(call, is_edge, reducer, shares_environ=type(target) is not str)


def dump_initializer(function: Any, args: Sequence[Any]) -> bytes:
    """Pickles it for load_value()."""
    return b"".join(_dump((function, args), shares_environ=True)[0])


def _sections(data: Part) -> tuple[Part, list[memoryview]]:
    if data[: len(_MAGIC)] != _MAGIC:
        return data, []
    view = memoryview(data)
    if view.readonly:  # else the arrays would be too
        view = memoryview(bytearray(view))
    (count,) = struct.unpack_from("<Q", view, len(_MAGIC))
    end, sections = len(_MAGIC) + 8 * (count + 1), []
    for size in struct.unpack_from(f"<{count}Q", view, len(_MAGIC) + 8):
        start = end + -end % _ALIGNMENT
        end = start + size
        sections.append(view[start:end])
    if end != len(view):
        raise pickle.UnpicklingError(f"a value of {end} bytes arrived with {len(view)}")
    return sections[0], sections[1:]


class _Source(io.RawIOBase):
    """A file over memory. Unlike BytesIO it does not begin with a copy."""

    def __init__(self, view: memoryview) -> None:
        self._rest = view

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        taken, self._rest = self._rest[: len(buffer)], self._rest[len(buffer) :]
        buffer[: len(taken)] = taken
        return len(taken)


def _open(data: Part) -> Any:
    return io.BytesIO(data) if isinstance(data, bytes) else io.BufferedReader(_Source(data))


class _Unpickler(pickle.Unpickler):
    """Leaves the classes in `settled` as they are.

    A class of `__main__` travels by value, along with each of its instances. cloudpickle finds the
    class that the process has already, but then gives it the attributes of the older copy,
    including methods that see old copies of the program's globals.
    """

    settled: Container[type]
    # Collects the classes that arrive by value. A call's are the newest, so its inputs leave them.
    defined: weakref.WeakSet[type] | None = None
    load_input: Callable[[int, bool], Any] = staticmethod(_input)
    on_function: OnFunction = None
    resets_classes = False  # they also lose the attributes that this process has given them

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name == "_class_setstate" and module.startswith("cloudpickle"):
            setter = functools.partial(_replace_attributes, found, self.resets_classes)
            return functools.partial(_set_class_state, setter, self.settled, self.defined)
        if self.on_function and name == "_function_setstate" and module.startswith("cloudpickle"):
            return functools.partial(_set_function_state, found, self.on_function)
        return self.load_input if found is _input else found


def _replace_attributes(setter: Any, resets: bool, cls: type, state: Any) -> None:
    """cloudpickle's setter only adds to a class that the process has already. That would keep an
    attribute which has since been deleted, or set to the value that a base class has."""
    names = set(state[0])
    bare, earlier = _received_classes.get(cls) or (set(vars(cls)), set())
    _received_classes[cls] = bare, names
    for name in (set(vars(cls)) if resets else earlier) - bare - names:
        with contextlib.suppress(AttributeError):
            delattr(cls, name)
    setter(cls, state)


def _set_class_state(setter: Any, settled: Any, defined: Any, cls: type, state: Any) -> None:
    if cls not in settled:
        setter(cls, state)
    if defined is not None:
        defined.add(cls)


def _set_function_state(setter: Any, on_function: Any, function: Any, state: Any) -> None:
    setter(function, state)
    on_function(function)


def load_value(
    data: Part,
    settled: Container[type] = _sent_classes,
    on_function: OnFunction = None,
    defined: weakref.WeakSet[type] | None = None,
    resets_classes: bool = False,
) -> Any:
    """Unpickles what dump_value() made. Its large buffers stay in `data`.

    The other arguments are as in _Unpickler.
    """
    stream, buffers = _sections(data)
    if type(stream) is bytes and b"cloudpickle" not in stream:
        return pickle.loads(stream)
    unpickler = _Unpickler(_open(stream), buffers=buffers)
    unpickler.settled, unpickler.on_function = settled, on_function
    unpickler.defined, unpickler.resets_classes = defined, resets_classes
    return unpickler.load()


def load_call(
    data: Part,
    inputs: Sequence[Callable[[], memoryview]],
    settled: Collection[type] = (),
    on_function: OnFunction = None,
    resets_classes: bool = False,
) -> Any:
    """Unpickles what dump_call() made. `inputs` has a function that reads each.

    The classes in `settled` hold state of this worker, so the caller's copies do not change them.
    """
    stream, buffers = _sections(data)
    watched = b"cloudpickle" if on_function else b"_class_setstate"
    if not inputs and type(stream) is bytes and watched not in stream:
        return pickle.loads(stream, buffers=buffers)
    defined = weakref.WeakSet(cls for cls in settled if type(cls).__hash__ is not None)

    def load_input(position: int, is_pickle: bool) -> Any:
        view = inputs[position]()
        if not is_pickle:
            return bytes(view)
        return load_value(view, defined, on_function, resets_classes=resets_classes)

    unpickler = _Unpickler(_open(stream), buffers=buffers)
    unpickler.settled, unpickler.defined, unpickler.load_input = settled, defined, load_input
    unpickler.on_function, unpickler.resets_classes = on_function, resets_classes
    return unpickler.load()


def _rebuild(cls: type[BaseException], args: tuple[Any, ...], members: dict[str, Any]) -> Any:
    """Makes an exception without the `__init__` of its class."""
    builtin = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    exception = builtin.__new__(cls, *args)
    builtin.__init__(exception, *args)  # type: ignore[misc]
    vars(exception).update(members)
    return exception


def _portable(value: Any) -> Any:
    """The value, or its repr() if it cannot be pickled."""
    try:
        dump_value(value)
    except Exception:
        return repr(value)
    return value


class _Rebuilt:
    def __init__(self, exception: BaseException) -> None:
        self._exception = exception

    def __reduce__(self) -> tuple[Any, ...]:
        exception, args = self._exception, self._exception.args
        if isinstance(exception, OSError):  # its file names are not in `args`
            args = OSError.__reduce__(exception)[1]  # type: ignore[assignment]
        members = {name: _portable(value) for name, value in vars(exception).items()}
        return _rebuild, (type(exception), tuple(map(_portable, args)), members)


def dump_exception(exception: BaseException, text: str) -> list[Part]:
    """Pickles an exception, with `text` as its traceback.

    pickle calls the class with `args`. That fails, or garbles the message, for the many classes
    whose `__init__` takes other arguments. So the copy is tried, and else made in another way.
    """
    pickled = b""
    for candidate in (exception, _Rebuilt(exception)):
        try:
            pickled = b"".join(dump_value(candidate))
            copy = load_value(pickled)
            if type(copy) is type(exception) and str(copy) == str(exception):
                break
        except Exception:
            continue
    return [_EXCEPTION_MAGIC + pickle.dumps((text, pickled), 5)]


def load_exception(data: Part, fallback: Callable[[], BaseException]) -> BaseException:
    """Unpickles what dump_exception() made. `fallback` is for one whose class is not to be had.

    It is also for other data: a command's, or the value of a call whose process failed on exit.
    """
    if data[: len(_EXCEPTION_MAGIC)] != _EXCEPTION_MAGIC:
        return fallback()
    text, pickled = pickle.loads(data[len(_EXCEPTION_MAGIC) :])
    try:
        exception: BaseException = load_value(pickled)
    except Exception:
        exception = fallback()
    BaseException.__setattr__(exception, "__cause__", RemoteTraceback(f"\n{text.rstrip()}"))
    return exception


def format_exception(exception: BaseException) -> str:
    """Its traceback, without the worker's own frames."""
    frames = exception.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") == "cgsched._worker":
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(exception), exception, frames))
