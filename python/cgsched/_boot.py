"""Starts a worker on its caller's import path. It is run as a script, with "pool" or "actor".

$CGSCHED_PYTHON_PATHS has the path of libcgsched and then sys.path, and $CGSCHED_PYTHON_ARGV has
sys.argv: see _process.worker_request().
"""

import marshal
import os
import sys

if __name__ == "__main__":
    library, *sys.path = os.environ.pop("CGSCHED_PYTHON_PATHS").split("\x1e")
    kind = sys.argv.pop()
    if argv := os.environ.pop("CGSCHED_PYTHON_ARGV", None):
        sys.argv = marshal.loads(bytes.fromhex(argv))
    from cgsched._worker import main

    main(kind, library)
