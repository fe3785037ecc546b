#!/bin/bash
echo "$0"
head -n 1 "$(dirname "$0")/$(basename "$0")"
