#!/bin/bash
setsid sh -c 'sleep 0.2; echo late >late.txt' &
