#!/bin/bash
# after: | cat
# types: Password: =secret
# submit warns: seems to use the terminal
# The answer goes to a file, as stdout could overtake what is relayed from the task's terminal.
python3 -c 'import getpass; print(len(getpass.getpass()))' >length
