#!/bin/bash
# after: /dev/fd/3 3>three.txt 9<case
# submit warns: is open only in this shell
set -e
echo three >"$1"
head -n 1 <&9
