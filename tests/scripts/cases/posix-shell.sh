#!/bin/sh
for word in one two; do
    echo "$word"
done | sort -r
