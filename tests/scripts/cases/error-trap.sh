#!/bin/bash
trap 'echo "line $LINENO failed" >&2' ERR
false
echo on
