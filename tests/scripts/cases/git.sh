#!/bin/bash
export GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@localhost,DATE=2020-01-01T00:00Z}
git -c init.defaultBranch=main init -q
echo text >file
git add file
git commit -qm first
git rev-parse HEAD
rm -rf .git
