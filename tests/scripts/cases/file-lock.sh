#!/bin/bash
exec 9>lock
flock 9
flock -n lock true || echo held
