#!/bin/sh
# Tells Snakemake a task's status. If the scheduler cannot be reached, the task counts as running.
cgsched wait --timeout 0 "$1" >/dev/null 2>&1
case $? in
0) echo success ;;
1 | 2)
    echo failed
    cgsched wait "$1" >&2 || true
    ;;
*) echo running ;;
esac
