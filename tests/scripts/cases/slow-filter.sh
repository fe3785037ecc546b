#!/bin/bash
exec > >(sleep 0.2; sort -r >sorted.txt)
seq 100
