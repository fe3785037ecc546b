# The Slurm executor's scripts, which are compiled in, and its tests against a private cluster.

$(call objects,daemon/exec/slurm-script.c): daemon/exec/slurm-job.sh
$(call objects,daemon/exec/slurm-command.c): daemon/exec/slurm-client.sh
