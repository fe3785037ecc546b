#!/bin/bash
for signal in HUP INT QUIT TERM USR1; do
    # shellcheck disable=SC2064 # the name is wanted now
    trap "echo $signal" "$signal"
    kill -"$signal" $$
done
