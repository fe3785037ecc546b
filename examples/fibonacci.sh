#!/bin/sh
# Fibonacci numbers, with a task for each call. It finishes on one CPU, as a task gives its CPU back
# while it is blocked in fetch.
#
#     cgsched fetch "$(cgsched submit ./fibonacci.sh 6)"
set -eu

n=$1
if [ "$n" -ge 2 ]; then
    left=$(cgsched submit "$0" $((n - 1)))
    right=$(cgsched submit "$0" $((n - 2)))
    a=$(cgsched fetch "$left")
    b=$(cgsched fetch "$right")
    n=$((a + b))
fi
echo "$n" >"$CGSCHED_RESULT"
