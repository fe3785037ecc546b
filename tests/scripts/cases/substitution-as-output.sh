#!/bin/bash
# after: >(tr a-z A-Z >loud.txt)
# submit warns: is open only in this shell
echo quiet >"$1"
