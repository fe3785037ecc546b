# The profile for Snakemake 8 and later, which choose this file by its name. It needs the package
# snakemake-executor-plugin-cluster-generic.
executor: cluster-generic
cluster-generic-submit-cmd: cgsched-submit.py
cluster-generic-status-cmd: cgsched-status.sh
cluster-generic-cancel-cmd: cgsched-cancel.py
# All in one call, as Snakemake gives each call two seconds.
cluster-generic-cancel-nargs: 1000
# The scheduler decides how many run at once.
jobs: 1000
max-jobs-per-second: 100
max-status-checks-per-second: 100
seconds-between-status-checks: 1
# Snakemake's own default guesses a job's memory from its inputs, and here that is a hard limit.
default-resources:
  - mem_mb=0
  - disk_mb=0
