#!/bin/bash
# after: | cat
# types: Password: =secret
# submit warns: seems to use the terminal
python3 -c 'import getpass; print(len(getpass.getpass()))'
