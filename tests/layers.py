#!/usr/bin/env python3
"""Checks that the source depends one way only, and prints TAP.

A folder may include only itself and the folders that follow it in LAYERS. And in daemon/ and
keeper/, no files call one another in a circle; that is read from the built objects.
"""

import graphlib
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OBJECTS = Path(os.environ.get("BUILD_DIR", ROOT / "build")) / "obj"

# For each program or library, its folders from the top down.
LAYERS = {
    "daemon": """daemon daemon/instance daemon/monitor daemon/hooks daemon/bus daemon/query
        daemon/exec daemon/files daemon/history daemon/store daemon/gpu daemon/config daemon/loop daemon/core
        daemon/sched daemon/model proctrack cgroup protocol base""".split(),
    "cli": """cli cli/slurm cli/commands cli/top cli/advise cli/report cli/results cli/logs cli/foreground cli/args
        cli/output lib proctrack cgroup protocol base""".split(),
    "keeper": "keeper proctrack cgroup protocol base".split(),
    "stamp": "stamp protocol base".split(),
}


def layer_of(path: Path, layers: list[str]) -> int:
    """A folder that is not listed belongs to the one above it, unless that is a program's."""
    for folder in map(str, path.parents):
        if folder in layers and (folder == str(path.parent) or "/" in folder):
            return layers.index(folder)
    return -1


def sources(layers: list[str], pattern: str) -> list[Path]:
    tops = {layer.split("/")[0] for layer in layers}
    return sorted(path.relative_to(ROOT) for top in tops for path in (ROOT / top).rglob(pattern))


def upward_includes(layers: list[str]) -> list[str]:
    return [
        f"{path} includes {header}"
        for path in sources(layers, "*.[ch]")
        for header in re.findall(r'^#include "(.+/.+)"', (ROOT / path).read_text(), re.MULTILINE)
        if not 0 <= layer_of(path, layers) <= layer_of(Path(header), layers)
    ]


def circles(folder: str) -> list[str]:
    objects = {str(OBJECTS / path.with_suffix(".o")): path for path in sources([folder], "*.c")}
    symbols = subprocess.check_output(["nm", "-APg", *objects], text=True)
    rows = [(objects[file[:-1]], name, kind) for file, name, kind, *_ in map(str.split, symbols.splitlines())]
    defined = {name: path for path, name, kind in rows if kind != "U"}
    calls: graphlib.TopologicalSorter[Path] = graphlib.TopologicalSorter()
    for path, name, kind in rows:
        if kind == "U" and name in defined:
            calls.add(path, defined[name])
    try:
        calls.prepare()
    except graphlib.CycleError as error:
        return [" calls ".join(map(str, reversed(error.args[1])))]
    return []


def main() -> int:
    results = {f"{name}: includes point one way": upward_includes(LAYERS[name]) for name in LAYERS}
    results |= {f"{name}: calls form no circle": circles(name) for name in ("daemon", "keeper")}
    print(f"1..{len(results)}")
    for number, (title, faults) in enumerate(results.items(), 1):
        print(f"{'not ok' if faults else 'ok'} {number} {title}")
        print("".join(f"# {fault}\n" for fault in faults), end="")
    return any(results.values())


if __name__ == "__main__":
    sys.exit(main())
