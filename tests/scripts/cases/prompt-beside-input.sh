#!/bin/bash
# input: data\n
# types: Sure? =yes
# submit warns: seems to use the terminal
set -e
read -rp "Sure? " answer </dev/tty
echo "$answer $(cat)" >answer.txt
