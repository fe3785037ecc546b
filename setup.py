"""Puts the programs and libcgsched into the Python package, as cgsched/_native.

`make wheel` names the portable build in CGSCHED_PORTABLE_TREE. Without that, as under
`pip install` of a git URL, they are compiled here, and need this machine's libraries.
"""

# setuptools and wheel come without types.
# mypy: disable-error-code=import, allow-subclassing-any

import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

try:
    from setuptools.command.bdist_wheel import bdist_wheel
except ImportError:  # before setuptools 70.1
    from wheel.bdist_wheel import bdist_wheel

PORTABLE_TREE = os.environ.get("CGSCHED_PORTABLE_TREE")
VERSION = re.findall(r"^VERSION := (.*)", Path("Makefile").read_text(), re.MULTILINE)[0]

# Of an installed tree, what a package has no use for.
LEFT_OUT = ["lib/libcgsched.so", "lib/pkgconfig", "lib/systemd", "share/cgsched/python",
            "share/dbus-1", "share/systemd"]


def compile_into(tree: Path) -> None:
    with tempfile.TemporaryDirectory() as build:
        jobs = len(os.sched_getaffinity(0))
        command = ["make", "-s", f"-j{jobs}", "install", f"BUILD={build}", "PREFIX=/",
                   f"DESTDIR={tree.resolve()}", "MAN_PAGES=", "LDFLAGS=-s"]
        subprocess.run(command, check=True, env={"CFLAGS": "-O2", **os.environ})


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def replace_link(link: Path) -> None:
    """A wheel cannot hold a link, so `sbatch` and its kin become scripts that run `cgsched`."""
    target = os.readlink(link)
    link.unlink()
    link.write_text(f'#!/bin/sh\nexec "${{0%/*}}/{target}" {link.name} "$@"\n')
    link.chmod(0o755)


class BuildWithPrograms(build_py):
    def run(self) -> None:
        super().run()
        tree = Path(self.build_lib, "cgsched", "_native")
        if PORTABLE_TREE:
            shutil.copytree(PORTABLE_TREE, tree, symlinks=True)
        else:
            compile_into(tree)
        for name in LEFT_OUT:
            remove(tree / name)
        for link in list(filter(Path.is_symlink, tree.rglob("*"))):
            replace_link(link)


class WheelForAnyPython(bdist_wheel):
    """The package loads libcgsched with ctypes, so it depends on no release of Python."""

    def get_tag(self) -> tuple[str, str, str]:
        system = "manylinux_2_31" if PORTABLE_TREE else "linux"
        return "py3", "none", f"{system}_{platform.machine()}"


class BinaryDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


with tempfile.TemporaryDirectory() as scratch:
    setup(
        version=VERSION,
        distclass=BinaryDistribution,
        cmdclass={"build_py": BuildWithPrograms, "bdist_wheel": WheelForAnyPython},
        options={"build": {"build_base": scratch}, "egg_info": {"egg_base": scratch}},
    )
