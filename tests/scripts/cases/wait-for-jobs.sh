#!/bin/bash
for i in 1 2 3 4; do
    seq "$i" >"part$i" &
done
wait
cat part*
