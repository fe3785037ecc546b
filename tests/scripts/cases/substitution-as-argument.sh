#!/bin/bash
# after: <(seq 3) <(echo two)
# submit warns: is open only in this shell
cat "$1" "$2"
