#!/bin/bash
# before: greet() { echo "hello $1"; }; export -f greet
greet you
