#!/bin/sh
# Tells Snakemake how a task stands. One whose scheduler cannot be reached may well be running.
cgsched wait --timeout 0 "$1" >/dev/null 2>&1
case $? in
0) echo success ;;
1 | 2)
    echo failed
    cgsched wait "$1" >&2 || true
    ;;
*) echo running ;;
esac
