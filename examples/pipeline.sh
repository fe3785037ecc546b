#!/bin/sh
# Squares the numbers that it is given and adds the squares up. A bad number fails only its own line
# and the sum, and starts the handler.
#
#     ./pipeline.sh 1 2 3
# shellcheck disable=SC2016 # the tasks' shells expand these
set -eu

checked=$(printf '%s\n' "$@" | cgsched submit --each - --shell 'printf "%d" {} >"$CGSCHED_RESULT"')
squares=$(cgsched submit --input-each "$checked" --array "1-$#" \
    --shell 'n=$(cat "$CGSCHED_INPUT_0"); echo $((n * n)) >"$CGSCHED_RESULT"')
sum=$(cgsched submit --input "$squares" --shell \
    'while read -r file; do cat "$file"; done <"$CGSCHED_INPUTS" |
        awk "{ sum += \$1 } END { print sum }" >"$CGSCHED_RESULT"')
handler=$(cgsched submit --after-fail "$sum" touch pipeline.failed)

cgsched wait --quiet "$handler"
cgsched fetch "$sum"
