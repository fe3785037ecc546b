#!/bin/bash
# exit: 3
(sleep 0.2; echo late >late.txt) &
exit 3
