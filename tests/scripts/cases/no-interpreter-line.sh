# shellcheck shell=sh
echo "no line, $((1 + 1))"
