#!/bin/bash
python3 - 6 <<'END'
import sys
print(int(sys.argv[1]) * 7)
END
