#!/bin/bash
# after: '' 'a b' '*' '$HOME' '%j' '--mem' $'\xff'
printf '%q\n' "$@"
