#!/bin/bash
# exit: 124
echo waiting
timeout 0.1 sleep 1000
