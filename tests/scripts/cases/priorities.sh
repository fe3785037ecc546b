#!/bin/bash
# before: renice -n 5 $$ >/dev/null; ionice -c 3 -p $$
nice
ionice
