#!/bin/bash
seq 20 | xargs -P 4 -I {} sh -c 'echo {} >"part{}"'
