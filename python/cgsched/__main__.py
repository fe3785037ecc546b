"""Runs the `cgsched` command that came with this package, as in `python -m cgsched list`."""

import os
import signal
import sys


def main() -> None:
    """Replaces this process with the command."""
    # Python ignores these two signals, and may add LC_CTYPE to os.environ. The command's tasks
    # would inherit either.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:
        variables = [variable.partition(b"=") for variable in file.read().split(b"\0")]
    environ = {name: value for name, _, value in variables if name}

    bundled = os.path.join(os.path.dirname(os.path.realpath(__file__)), "_native/bin/cgsched")
    program = bundled if os.path.exists(bundled) else "cgsched"
    os.execvpe(program, ["cgsched", *sys.argv[1:]], environ)


if __name__ == "__main__":
    main()
