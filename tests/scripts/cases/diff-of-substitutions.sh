#!/bin/bash
# exit: 1
diff <(seq 3) <(seq 2 4)
