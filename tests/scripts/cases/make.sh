#!/bin/bash
printf 'all: a b c d\n\t@cat $^\n%%:\n\t@echo $@ >$@\n' >rules
make -r -j4 -f rules all
