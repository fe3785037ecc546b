#!/bin/bash
(sleep 0.2; echo late >late.txt) &
echo early
