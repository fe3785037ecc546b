#!/bin/bash
# exit: 1
set -e
trap 'echo "cleaned after $?" >cleanup.txt' EXIT
false
