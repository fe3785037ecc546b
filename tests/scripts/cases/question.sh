#!/bin/bash
# types: Name? =Ada
# submit warns: seems to ask a question
read -rp "Name? " name || exit
echo "hello $name"
