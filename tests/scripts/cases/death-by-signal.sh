#!/bin/bash
# exit: 143
echo going
kill $$
