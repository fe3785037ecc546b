#!/bin/bash
# before: mkdir real; ln -s real link; ln case real/case; cd link
basename "$PWD"
basename "$(pwd -P)"
