"""prepare.py RAW CLEAN: drops rows that repeat or have an empty value, and shuffles the rest."""

import random
import sys
from pathlib import Path

raw, clean = map(Path, sys.argv[1:])
rows = sorted({line for line in raw.read_text().splitlines() if all(line.split(","))})
random.Random(0).shuffle(rows)
clean.write_text("\n".join(rows) + "\n")
