#!/bin/bash
# types: Sure? =yes
# submit warns: seems to use the terminal
set -e
exec 3<>/dev/tty
printf "Sure? " >&3
read -r answer <&3
echo "$answer" >answer.txt
