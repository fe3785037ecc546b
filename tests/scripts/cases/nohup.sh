#!/bin/bash
nohup sh -c 'sleep 0.2; echo late' >late.txt 2>&1 </dev/null &
