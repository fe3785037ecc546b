#!/bin/bash
# before: ulimit -f 8
trap "" XFSZ
head -c 100000 /dev/zero >big 2>/dev/null
echo "$?"
