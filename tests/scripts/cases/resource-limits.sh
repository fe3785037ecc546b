#!/bin/bash
# before: ulimit -s 16000 -n 900; ulimit -S -c 7 -t 5000
ulimit -Sa
ulimit -Ha
