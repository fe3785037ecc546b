#!/bin/bash
mkfifo pipe
seq 5 >pipe &
tac <pipe
rm pipe
