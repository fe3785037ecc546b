"""Checks the scheduler's records against what the tasks logged and what the clients were told."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clients import Claim, Client
from killer import Killer
from scheduler import Scheduler, outlasts

LONGEST_UNSEEN = 10  # seconds


class Ledger:
    def __init__(self, lines: list[str]) -> None:
        rows = [(kind, int(task), word) for kind, task, word in map(str.split, lines)]
        self.starts = Counter(task for kind, task, _ in rows if kind == "start")
        self.names = {task: word for kind, task, word in rows if kind == "start"}
        self.codes = {task: int(word) for kind, task, word in rows if kind == "end"}
        self.clashes = [f"task {task} on GPU {word}" for kind, task, word in rows if kind == "clash"]


def is_true(task: Any, claim: Claim, by_id: dict[int, Any], ledger: Ledger, killer: Killer) -> bool:
    if claim.after and by_id[claim.after]["state"] != "done":
        return task["reason"] == "dependency" and task["id"] not in ledger.starts
    if "every" in task:
        return task["reason"] == "cancel" and task["id"] not in ledger.starts
    if task["reason"] == "cancel" and task["parent"]:
        return bool(by_id[task["parent"]]["reason"] == "lost")
    if claim.may_not_run and (task["reason"] == "dependency" or "up_to_date" in task):
        return task["id"] not in ledger.starts
    if task["reason"] == "lost" and "the daemon died in the middle of talking" in task["message"]:
        return True
    if task["reason"] == "lost":
        began = task["started_at"] or task["submitted_at"]
        # What is sent to a keeper that has just died is in doubt as well. A task that ended
        # unwatched is dated to when it was last seen, which may be its start.
        return any(first <= task["ended_at"] + LONGEST_UNSEEN and began <= last + 1
                   for first, last in killer.keeper_deaths)
    if claim.reason != "exit":
        return task["reason"] == claim.reason and task["id"] not in ledger.codes
    code = ledger.codes.get(task["id"])
    state = "done" if code == 0 else "failed"
    return (task["state"], task["reason"], task["exit_code"]) == (state, "exit", code)


def judge(
    scheduler: Scheduler,
    clients: list[Client],
    killer: Killer,
    tasks: list[Any],
    resources: Any,
    root: Path,
) -> Iterator[tuple[str, list[str]]]:
    """Yields each promise, with the list of its violations."""
    tasks = [task for task in tasks if task["kind"] not in ("pool", "worker") and task["name"] not in ("count", "temporary")]
    ledger = Ledger(scheduler.lines("ledger"))
    claims = {claim.name: claim for client in clients for claim in client.claims}
    by_id = {task["id"]: task for task in tasks}
    counts = Counter(task["name"] for task in tasks)

    yield "every command survives the crashes", [fault for client in clients for fault in client.faults]
    yield "each submit makes its tasks once, and none is lost", [
        f"{claim} has {counts[name]} tasks"
        for name, claim in claims.items()
        if claim.count not in (None, counts[name])
    ] + [
        f"task {task} of {name} ran, and has no record"
        for task, name in ledger.names.items()
        if by_id.get(task, {}).get("name") != name
    ]
    requeues = Counter(
        task["id"] for task in tasks for earlier in task.get("history") or [] if earlier["reason"] == "preempted"
    )
    yield "no task runs twice, unless it was pre-empted", [
        f"task {task}" for task, n in ledger.starts.items() if n > 1 + requeues[task]
    ]
    yield "every outcome is true", [
        f"task {task['id']} is {task['state']}, {task['reason']}, {task['exit_code']} "
        f"({task['message']}); it wrote {ledger.codes.get(task['id'])}; {claims[task['name']]}"
        for task in tasks
        if not is_true(task, claims[task["name"]], by_id, ledger, killer)
    ]
    reported = scheduler.reported_ends()
    yield "each end reaches the on-end hook", [
        f"task {task['id']}" for task in tasks if (task["id"], task["state"]) not in reported
    ]
    yield "no GPU is given twice", ledger.clashes
    yield "all resources come back", [
        str(pool) for pool in [resources["cpus"], *resources["gpus"]] if pool["used"]
    ]
    yield "nothing dies but by the kills", [
        death for death in scheduler.lines("deaths") if death.split()[1] not in ("0", "-9")
    ] + re.findall(r".*(?:Assertion|Sanitizer|runtime error).*", scheduler.logs())
    yield "no daemon fails to start", scheduler.start_failures()
    if root.name == "trees":  # without cgroups; the folder itself stays
        yield "no tree is left", [str(tree) for tree in root.iterdir() if tree.is_dir()]
    else:
        yield "no cgroup is left", [str(root)] if outlasts(root) else []
