#!/bin/bash
mkdir -p in/deep out
seq 1000 >in/deep/file
tar -C in -cz . | tar -C out -xz
