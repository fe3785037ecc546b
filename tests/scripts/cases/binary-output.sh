#!/bin/bash
head -c 3000 /dev/zero
printf '\xff\x1b[2J\r'
