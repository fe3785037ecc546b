# A profile for Snakemake 7: snakemake --profile THIS_FOLDER
cluster: cgsched-submit.py
cluster-status: cgsched-status.sh
cluster-cancel: cgsched-cancel.py
# The scheduler decides how many run at once.
jobs: 1000
max-jobs-per-second: 100
max-status-checks-per-second: 100
# Snakemake's own default guesses a job's memory from its inputs, and here that is a hard limit.
default-resources:
  - mem_mb=0
  - disk_mb=0
