#!/bin/bash
# input: b\na\n
sort /dev/stdin
