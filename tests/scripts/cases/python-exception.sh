#!/bin/bash
# exit: 1
python3 -c 'print("before"); raise ValueError("no")' 2>&1 | cat
exit "${PIPESTATUS[0]}"
