# What the tests of the Python package share. $TEST_PYTHON is the interpreter.

# shellcheck source=../e2e/helpers.bash
source "${BASH_SOURCE[0]%/*}/../e2e/helpers.bash"

TEST_PYTHON=${TEST_PYTHON:-/usr/bin/python3}
export PYTHONPATH=$SOURCE_ROOT/python

# Writes test.py: some imports and helpers, and then the code on stdin.
write_program() {
    cat - /dev/fd/4 4<&0 >test.py <<'PYTHON'
import concurrent.futures, os, pathlib, signal, subprocess, sys, time, unittest
import cgsched
raises = unittest.TestCase().assertRaises
def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
def written(name):
    until(lambda: os.path.exists(name) and os.path.getsize(name) > 0)
    return pathlib.Path(name).read_text()
def write(name, value):
    pathlib.Path(name).write_text(str(value))
def is_gone(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True
def equal(actual, expected):
    assert actual == expected, f"expected {expected!r}, got {actual!r}"
def contains(text, part):
    assert part in str(text), f"expected {part!r} in {str(text)!r}"
def result_files():
    return list(pathlib.Path(os.environ["CGSCHED_DIR"]).glob("data/*/results/*/*"))
PYTHON
}

# python [FLAG...]: runs the code on stdin, beside a scheduler with $CPUS (2) CPUs.
python() {
    cgsched start --cpus "${CPUS:-2}"
    write_program
    "$TEST_PYTHON" -W error "$@" test.py
}

is_idle() {
    [[ $(cgsched info --json | jq .unfinished) == 0 ]]
}

no_result_files() {
    [[ -z $(find "$CGSCHED_DIR"/data/*/results -type f 2>/dev/null) ]]
}
