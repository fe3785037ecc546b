#!/bin/bash
sleep 1000 &
kill $!
wait $! 2>/dev/null
echo "$?"
