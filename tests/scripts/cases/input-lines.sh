#!/bin/bash
# input: one\ntwo\nno newline
while read -r line || [[ $line ]]; do
    echo "<$line>"
done
