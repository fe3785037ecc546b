#!/bin/bash
seq 300000 | tee >(gzip -n >numbers.gz) >/dev/null
