# What sbatch refuses, and with which exit code.
# shellcheck shell=bash disable=SC2016,SC2154

printf 'echo hello\n' >no-interpreter.sh
printf '#!/bin/sh\r\necho hello\r\n' >dos.sh
printf '\xef\xbb\xbf#!/bin/sh\necho hello\n' >mark.sh
printf '#!/bin/sh\necho \0\n' >nul.sh
: >empty.sh
script stray-word.sh '#SBATCH -J two words'
script unknown-option.sh '#SBATCH --no-such-option'
script bad-time.sh '#SBATCH --time=soon'
for file in *.sh missing.sh; do
    try sbatch "$file"
done

for flags in --no-such-option --time=1:2:3:4 --time=1h --mem=1.5G --mem=lots --ntasks=0 --cpus-per-task=x \
    --nodes=3 --cpus-per-task=999 --mem=999G --gres=gpu:9 --array=5-1 --array=x --dependency=afterok \
    --dependency=whenever:1 --begin=soon --signal=NOPE@10 --mail-type=SOMETIMES --open-mode=x --licenses=none-such:1; do
    try sbatch "$flags" --wrap true
done
try sbatch --wrap true an-argument
try sbatch --test-only --account=a --qos=normal --exclude=n2 --wrap 'touch ran'
ls ran 2>&1 || true
