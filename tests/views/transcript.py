"""Runs the `console` blocks of a Markdown page in one bash, and compares what they print.

A command must print the lines that are shown under it, where a line of `...`
stands for any others. Spacing, times and sizes may differ; ids, counts and words may not. A command
must succeed, unless its comment says `# exits N`.
"""

import re
import subprocess
import sys
from pathlib import Path

MARK = "\x1e"
# A reader is too slow to catch a task in the milliseconds before the daemon hears of its start.
LOOKS_AT_TASKS = ("cgsched cancel", "cgsched list", "cgsched show")
SETTLE = """while cgsched list --json | jq -e 'any(.message == "starting")' >/dev/null; do :; done\n"""


def loosen(line: str) -> str:
    return " ".join(re.sub(r"\b(\d[\d.]*(ms|[smhKMG])){1,2}\b", "#", line).split())


def read_steps(page: str) -> list[tuple[str, list[str]]]:
    steps: list[tuple[str, list[str]]] = []
    for block in re.findall(r"^```console\n(.*?)^```", page, re.M | re.S):
        for line in block.replace("\\\n", "").splitlines():
            if line.startswith("$ "):
                steps.append((line[2:], []))
            else:
                steps[-1][1].append(line)
    return steps


def matches(shown: list[str], printed: str) -> bool:
    pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(loosen(line) + "\n") for line in shown)
    return bool(re.fullmatch(pattern, "".join(loosen(line) + "\n" for line in printed.splitlines())))


def main() -> None:
    steps = read_steps(Path(sys.argv[1]).read_text(encoding="utf-8"))
    script = "".join((SETTLE if command.startswith(LOOKS_AT_TASKS) else "")
                     + f"{command}\nprintf '{MARK}%d{MARK}' $?\n" for command, _ in steps)
    parts = subprocess.run(["env", "LC_ALL=C.UTF-8", "bash", "-c", script], check=True, encoding="utf-8",
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout.split(MARK)
    wrong = 0
    for (command, shown), printed, code in zip(steps, parts[0:-1:2], parts[1::2], strict=True):
        stated = re.search(r"# exits (\d+)", command)
        if code != (stated[1] if stated else "0") or not matches(shown, printed):
            print(f"$ {command}\n{printed}(exit code {code}), but the page has:", *shown, sep="\n")
            wrong += 1
    sys.exit(1 if wrong or not steps else 0)


if __name__ == "__main__":
    main()
