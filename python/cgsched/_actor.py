"""Handles of actors: objects that live in a worker."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from ._client import Client
from ._errors import Error, Record, TaskFailed
from ._future import Future
from ._options import Value, explain_bare_number, name_of, to_request
from ._owner import Owner
from ._session import Session

# Of the options that an actor is made with, those for each call and not for its worker, and those
# for both.
_OF_CALLS = {"time", "retries", "retry-delay", "temporary"}
_OF_BOTH = {"group", "priority"}
# The options that cannot make a call wait.
_NEVER_WAIT = {"time", "name", "group", "priority", "temporary"}
_MOST_EARLIER = 32


class Address:
    """Where an actor's calls go, and what keeps those of this process in order."""

    def __init__(self, owner: Owner, actor: str, worker: int, label: str, limits: Record) -> None:
        self.owner = owner
        self.actor = actor
        self.worker = worker
        self.label = label
        self.limits = limits
        self.lock = threading.RLock()
        # The daemon takes calls in order, but passes over one that waits for something. So those
        # that may wait are kept here, and later calls are made to wait for them.
        self.waiting: list[Future[Any]] = []
        self.is_passed_on = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        self.is_passed_on.set()
        folder = self.owner.client._folder
        _addresses.setdefault((folder, self.actor, self.worker), self)
        return _reopen, (folder, self.actor, self.worker, self.label, self.limits)

    def call(self, method: str, args: Any, kwargs: Any, request: Record, key: str) -> Future[Any]:
        session = self.owner.session()
        name = f"{self.label}.{method}"
        with self.lock:
            if self.waiting and (earlier := self._earlier_ids(session, request)):
                ids = ",".join(filter(None, [request.get("after-any"), *earlier]))
                future = session.submit_call(
                    self, (method, args, kwargs), name, {**request, "after-any": ids}, (key, ids)
                )
            else:
                future = session.submit_call(self, (method, args, kwargs), name, request, key)
            if future._awaits_input or not request.keys() <= _NEVER_WAIT:
                self.waiting.append(future)
        return future

    def explain_end(self, client: Client) -> Error:
        """The error for a call that came after the actor's end."""
        record = client.call("List", {"ids": self.worker})["tasks"][0]
        why = record.get("message") or record.get("reason")
        message = f"the actor {self.label} has ended: its worker, task {self.worker}, "
        if record["state"] != "failed":
            return TaskFailed(f"{message}was stopped", record)
        advice = explain_bare_number(self.limits, record)
        return TaskFailed(f"{message}failed: {why}{advice}", record)

    def _earlier_ids(self, session: Session, request: Record) -> list[str]:
        """The calls that the next one must wait for.

        The latest alone would not do, as it fails at once if its input does. To bound their number,
        a call that does nothing waits for them and takes their place.
        """
        self.waiting = [each for each in self.waiting if not each.done() and each._is_accepted()]
        ids = [str(each.id) for each in self.waiting]
        if len(ids) <= _MOST_EARLIER:
            return ids
        barrier = {key: request[key] for key in request.keys() & _OF_BOTH}
        barrier["after-any"] = ",".join(ids)
        name = f"{self.label} (order)"
        self.waiting = [session.submit_call(self, ("", (), {}), name, barrier, repr(barrier))]
        return [str(each.id) for each in self.waiting if each._is_accepted()]


# Those that have been pickled or unpickled. All of this process's handles of an actor share one, as
# calls through two would not keep their order.
_addresses: weakref.WeakValueDictionary[tuple[str | None, str, int], Address]
_addresses = weakref.WeakValueDictionary()


def _reopen(folder: str | None, actor: str, worker: int, *members: Any) -> Address:
    address = Address(Owner(folder, None), actor, worker, *members)
    return _addresses.setdefault((folder, actor, worker), address)


def _release(session: Session, actor: str, is_passed_on: threading.Event, inputs: object) -> None:
    """Ends an actor whose handle is gone. Until then this keeps its constructor's `inputs`."""
    if is_passed_on.is_set():
        session.kept.append(inputs)
    else:
        session.client.begin("StopActor", {"actor": actor})


class Method:
    """A method of an actor. Calling it queues a call, and returns its Future."""

    __module__ = "cgsched"

    def __init__(self, address: Address, name: str, request: Record) -> None:
        self._address = address
        self._name = name
        self._request = request
        self._request_key = repr(request)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Future[Any]:
        return self._address.call(self._name, args, kwargs, self._request, self._request_key)

    def options(self, **options: Value) -> Method:
        """Returns this method with options for its calls, such as `time`, `name` or `after`."""
        return Method(self._address, self._name, to_request(options, self._request))


class Actor:
    """An object in a worker, made by Executor.actor(). Each attribute is one of its methods.

    Calls run one at a time, in the order in which they were made. An exception fails that call, and
    the object lives on. The handle can be passed to calls.

    The actor ends with its executor or at Executor.stop(). Unless the handle was passed on, it also
    ends once the handle is gone and its calls have ended.
    """

    __module__ = "cgsched"

    def __init__(self, address: Address, request: Record, cls: Any) -> None:
        self._address = address
        self._request = request
        self._cls = cls

    @classmethod
    def _start(cls, owner: Owner, constructor: tuple[Any, Any, Any], request: Record) -> Actor:
        session, label = owner.session(), name_of(constructor[0])
        of_worker = {key: value for key, value in request.items() if key not in _OF_CALLS}
        of_calls = {key: value for key, value in request.items() if key in _OF_CALLS | _OF_BOTH}
        actor, worker, inputs = session.start_actor(label, of_worker, constructor)
        address = Address(owner, actor, worker, label, of_worker)
        release = (_release, session, actor, address.is_passed_on, inputs)
        weakref.finalize(address, session.later, *release).atexit = False
        return cls(address, of_calls, constructor[0])

    def __getattr__(self, name: str) -> Method:
        # Libraries probe for such names, as a notebook does for _repr_html_.
        if name.startswith("_") and (name.endswith("_") or name in ("_cls", "_address")):
            raise AttributeError(name)
        cls = self._cls
        if isinstance(cls, type) and not hasattr(cls, "__getattr__") and not hasattr(cls, name):
            raise AttributeError(f"the actor {self._address.label} has no method {name!r}")
        method = vars(self)[name] = Method(self._address, name, self._request)
        return method

    def __repr__(self) -> str:
        return f"<cgsched.Actor {self._address.label} in task {self._address.worker}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Actor, (self._address, self._request, None)


def stop_actor(actor: Actor) -> None:
    address = actor._address
    try:
        address.owner.client.call("StopActor", {"actor": address.actor})
    except Error as error:
        if error.kind != "NoSuchTask":  # else it has ended already
            raise
