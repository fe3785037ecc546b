#!/bin/bash
# exit: 141
set -o pipefail
yes | head -n 2
