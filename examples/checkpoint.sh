#!/bin/sh
# Counts until it is asked to stop, saves its place in FILE, and goes on from there when run again.
#
#     id=$(cgsched submit ./checkpoint.sh FILE)
#     cgsched cancel --soft --requeue "$id"
set -eu

step=0
[ ! -e "$1" ] || read -r step <"$1"
echo "starting from step $step"
until cgsched cancelled; do
    step=$((step + 1))
    echo "step $step"
    sleep 0.1
done
echo "$step" >"$1"
