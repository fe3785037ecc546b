#!/bin/bash
# before: export TEXT=$'two\nlines \xff' EMPTY=
printf '%q %q\n' "$TEXT" "${EMPTY-unset}"
