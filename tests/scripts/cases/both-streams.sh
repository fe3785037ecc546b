#!/bin/bash
echo out
echo err >&2
echo more
