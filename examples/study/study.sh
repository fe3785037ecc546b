#!/bin/sh -e
clean=$(find raw -name '*.csv' | sort | cgsched submit --each - \
    --reads {} --writes 'data/{/}' -- python3 prepare.py {} 'data/{/}')

cgsched submit --after "$clean" --grid set=cancer,wine --grid C=0.1,1,10 --grid gamma=0.01,0.1 \
    --reads 'data/{set}.csv' -- python3 train.py 'data/{set}.csv' '{C}' '{gamma}'
cgsched wait last
