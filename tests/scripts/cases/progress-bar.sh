#!/bin/bash
for i in 1 2 3; do
    printf '\r%d%%' "$i" >&2
done
