#!/bin/bash
exec > >(tee run.log) 2>&1
seq 2000
