#!/usr/bin/env python3
"""Prints an SVG of `cgsched top`, captured in tmux while a scratch scheduler runs a small workload.

`make picture` runs it with the build first in PATH.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

COLUMNS, LINES = 126, 23
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 18, 14
PAPER, INK = "#171b22", "#d8dee9"
PALETTE = [PAPER, "#f07c74", "#7fcf8e", "#e8c872", "#7aa9f0", "#c79be8", "#67c8d8", INK]
PATIENCE = 60

SIEVE = """
import sys
size = int(sys.argv[1]) * 1000000
for low in range(size, size * 1000, size):
    prime = bytearray([1]) * size
    for n in range(2, int((low + size) ** 0.5) + 1):
        prime[-low % n::n] = bytes(len(range(-low % n, size, n)))
    print(f"{sum(prime):,} primes from {low:,} to {low + size:,}", flush=True)
"""

WORKLOAD = """
cgsched start --cpus 2 --mem 2G
cgsched submit -g build -n numbers --mem 64M --shell 'seq 2000000 >numbers'
cgsched submit -g build -n checksum --after 1 -t 1m -- sha256sum numbers
cgsched submit -g build -n sort-in-memory --after 1 --mem 32M -- sort -R -S 500M -o sorted numbers
cgsched wait --all || true
cgsched submit -g math -n primes -c 1 --mem 256M -t 2h -- python3 sieve.py 2
cgsched submit -g pack -n 'pack-{}' -c 0.5 --mem 512M -t 10m -a 1-50000 --shell 'xz -9 <numbers | wc -c'
cgsched submit -g pack -n summary --after last -- wc -l numbers
cgsched submit -g math -n long-sieve -c 2 --mem 1G -t 12h -- python3 sieve.py 500
cgsched submit -g build -n backup --hold -- tar -czf backup.tgz numbers
"""


def capture(scratch: Path) -> str:
    environment = {**os.environ, "CGSCHED_DIR": str(scratch / "scheduler"), "LC_ALL": "C.UTF-8"}
    environment.pop("NO_COLOR", None)

    def run(*words: str) -> str:
        return subprocess.run(words, cwd=scratch, env=environment, check=True, encoding="utf-8",
                              stdout=subprocess.PIPE).stdout

    def tmux(*words: str) -> str:
        return run("tmux", "-S", "tmux", "-f", "/dev/null", "-u", *words)

    (scratch / "sieve.py").write_text(SIEVE)
    try:
        run("sh", "-ec", WORKLOAD)
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(LINES), "cgsched", "top")
        deadline = time.monotonic() + PATIENCE
        while tmux("capture-pane", "-p").count("primes from") < 4 or not re.search(
                r"running.* ([3-9]|\d\d)s/2h", tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                sys.exit("the workload did not show in top")
            time.sleep(0.2)
        screen = tmux("capture-pane", "-p", "-e", "-N")
        tmux("kill-server")
        return screen
    finally:
        run("cgsched", "halt", "--force")


def pieces(screen: str) -> Iterator[tuple[int, int, str, str, set[int]]]:
    """Each stretch of one style: its column, line, text, colour and SGR attributes."""
    colour, attributes = INK, set[int]()
    for y, line in enumerate(screen.splitlines()):
        x = 0
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|(█+|░+|─+|[^\x1b█░─]+)", line):
            if text:
                yield x, y, text, colour, attributes
                x += len(text)
                continue
            for code in (int(code or 0) for code in codes.split(";")):
                if code in (0, 39):
                    colour = INK
                elif 30 <= code <= 37:
                    colour = PALETTE[code - 30]
                attributes = attributes | {code} if code else set()


def draw(column: int, line: int, text: str, colour: str, attributes: set[int]) -> Iterator[str]:
    x, y = MARGIN + column * CELL_WIDTH, MARGIN + line * CELL_HEIGHT

    def box(top: int, height: int, opacity: float) -> str:
        return (f'<rect x="{x}" y="{y + top}" width="{len(text) * CELL_WIDTH}" height="{height}" '
                f'fill="{colour}" opacity="{opacity}"/>')

    # Fonts leave gaps between these, so they are drawn as shapes.
    shapes = {"█": (3, 12, 1.0), "░": (3, 12, 0.3), "─": (9, 1, 0.4)}
    if text[0] in shapes:
        yield box(*shapes[text[0]])
        return
    if 4 in attributes:
        yield box(CELL_HEIGHT - 2, 1, 0.5)
    if 7 in attributes:
        yield box(0, CELL_HEIGHT, 1)
    style = ' font-weight="bold"' * (1 in attributes) + ' opacity="0.6"' * (2 in attributes)
    for words in re.finditer(r"\S+( \S+)*", text):
        yield (f'<text x="{x + words.start() * CELL_WIDTH}" y="{y + 13}" '
               f'textLength="{len(words[0]) * CELL_WIDTH}" '
               f'fill="{PAPER if 7 in attributes else colour}"{style}>{escape(words[0])}</text>')


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        screen = capture(Path(scratch))
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, LINES * CELL_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13.3">',
        "<title>cgsched top</title>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
        *(shape for piece in pieces(screen) for shape in draw(*piece)),
        "</svg>\n",
    ]
    sys.stdout.buffer.write("\n".join(lines).encode())


if __name__ == "__main__":
    main()
