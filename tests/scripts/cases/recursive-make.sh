#!/bin/bash
# shellcheck disable=SC2016 # for make
printf 'all:\n\t+@$(MAKE) -s -f rules inner\ninner: a b\na b:\n\t@echo $@ >$@\n' >rules
make -j3 -f rules
