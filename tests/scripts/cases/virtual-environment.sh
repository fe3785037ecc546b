#!/bin/bash
python3 -m venv --without-pip env
# shellcheck source=/dev/null
source env/bin/activate
python -c 'import os, sys; print(os.path.relpath(sys.prefix))'
rm -r env
