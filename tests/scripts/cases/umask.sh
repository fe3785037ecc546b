#!/bin/bash
# before: umask 027
mkdir folder
echo x >folder/file
umask
