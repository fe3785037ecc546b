#!/bin/bash
cat >program.py <<'END'
import subprocess
subprocess.Popen("sleep 0.2; echo late >late.txt", shell=True)
END
exec python3 -B program.py
