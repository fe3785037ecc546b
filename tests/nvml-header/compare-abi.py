#!/usr/bin/env python3
"""Compares daemon/gpu/nvml-abi.h with NVIDIA's nvml.h, whose path is the argument, and prints TAP.

The two cannot be included together, as they declare the same names. So ours is included with its
names changed, and the compiler asserts that each constant, member and parameter agrees.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

OURS = Path(__file__).resolve().parents[2] / "daemon/gpu/nvml-abi.h"

CONSTANTS = {
    "NVML_TEXT_SIZE": "NVML_DEVICE_UUID_V2_BUFFER_SIZE",
    "NVML_MEMORY_UNKNOWN": "(unsigned long long)NVML_VALUE_NOT_AVAILABLE",
}
# For each of our structures, theirs and its members, in the order of ours.
STRUCTURES = {
    "NvmlMemory": "nvmlMemory_t total free used",
    "NvmlPci": "nvmlPciInfo_t busIdLegacy domain bus device pciDeviceId pciSubSystemId busId",
    "NvmlProcess": "nvmlProcessInfo_v2_t pid usedGpuMemory gpuInstanceId computeInstanceId",
    "NvmlLoad": "nvmlUtilization_t gpu memory",
    "NvmlProcessLoad": "nvmlProcessUtilizationSample_t pid timeStamp smUtil memUtil encUtil decUtil",
    "NvmlMemoryLimits": "nvmlSetMemoryLimits_v1_t nameSpace softLimit hardLimit",
}
# These came with CUDA 13.4.
RECENT = {"NvmlMemoryLimits", "nvmlDeviceSetMemoryLimits_v1"}


def without_comments(path: Path) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*|\\\n", " ", path.read_text(errors="replace"), flags=re.DOTALL)


def constant_checks(ours: str) -> dict[str, list[str]]:
    names = [*re.findall(r"(NVML_\w+) =", ours), *CONSTANTS]
    return {name: [f"(unsigned long long)OUR_{name} == {CONSTANTS.get(name, name)}"] for name in names}


def structure_checks(ours: str) -> dict[str, list[str]]:
    checks = {}
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", ours, re.DOTALL):
        other, *others = STRUCTURES[name].split()
        members = re.findall(r"(\w+)(?:\[\d+\])?[,;]", body)
        checks[name] = [f"sizeof({name}) == sizeof({other})"]
        for mine, theirs in zip(members, others, strict=True):
            checks[name] += [
                f"offsetof({name}, {mine}) == offsetof({other}, {theirs})",
                f"SAME(typeof(({name}){{0}}.{mine}), typeof(({other}){{0}}.{theirs}))",
            ]
    return checks


def their_type(parameter: str) -> str:
    """An enumeration without negative values is compatible with unsigned, so that stays."""
    kind = re.sub(r"\w+$", "", parameter.strip()) or "void"
    kind = kind.replace("void *", "nvmlDevice_t ")
    return re.sub(r"Nvml\w+", lambda match: STRUCTURES[match[0]].split()[0], kind)


def function_checks(ours: str) -> dict[str, list[str]]:
    return {
        symbol: [f"SAME(typeof({symbol}), nvmlReturn_t({', '.join(map(their_type, parameters.split(',')))}))"]
        for symbol, parameters in re.findall(r"X\(\w+, (nvml\w+),([^)]*)\)", ours)
    }


def compile_errors(header: Path, ours: str, conditions: list[str]) -> str:
    source = [
        "#include <stddef.h>",
        "#define NVML_NO_UNVERSIONED_FUNC_DEFS",
        f'#include "{header}"',
        "#define SAME __builtin_types_compatible_p",
        re.sub(r"\b(NVML_|nvml)", r"OUR_\1", ours.replace("#pragma once", "")),
        *(f'_Static_assert({condition}, "{condition}");' for condition in conditions),
    ]
    command = [*os.environ.get("CC", "cc").split(), "-std=gnu11", "-w", "-fsyntax-only", "-xc", "-"]
    done = subprocess.run(command, input="\n".join(source), text=True, capture_output=True, check=False)
    return (done.stderr or "the compiler failed") if done.returncode else ""


def main() -> int:
    header, ours = Path(sys.argv[1]).resolve(), without_comments(OURS)
    is_recent = "nvmlDeviceSetMemoryLimits_v1" in without_comments(header)
    constants = [condition for group in constant_checks(ours).values() for condition in group]
    checks = {"the constants": constants, **structure_checks(ours), **function_checks(ours)}
    print(f"1..{len(checks)}")
    failed = False
    for number, (name, conditions) in enumerate(checks.items(), 1):
        if name in RECENT and not is_recent:
            print(f"ok {number} - {name} # SKIP this nvml.h is older than CUDA 13.4")
            continue
        errors = compile_errors(header, ours, conditions)
        print(f"{'not ok' if errors else 'ok'} {number} - {name}")
        print("".join(f"# {line}\n" for line in errors.splitlines()), end="")
        failed |= bool(errors)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
