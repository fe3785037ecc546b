#!/bin/bash
coproc cat
echo ping >&"${COPROC[1]}"
read -r answer <&"${COPROC[0]}"
echo "$answer"
