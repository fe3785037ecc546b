#!/usr/bin/env python3
"""A worker that is slow to load and quick to answer: it finds the nearest word in a list.

    cgsched actor start spell --protocol json -- python3 worker.py /usr/share/dict/words
    cgsched call spell shedular
"""
import difflib
import json
import sys

# Only answers may go to stdout, so whatever a library prints goes to the log instead.
answers, sys.stdout = sys.stdout, sys.stderr

with open(sys.argv[1], encoding="utf-8") as file:
    words = sorted(set(file.read().split()))
print(f"loaded {len(words)} words")

for line in sys.stdin:
    call = json.loads(line)
    nearest = difflib.get_close_matches(call["input"], words, n=1)
    answer = {"output": nearest[0]} if nearest else {"error": "no word is near"}
    print(json.dumps({"id": call["id"], **answer}), file=answers, flush=True)
