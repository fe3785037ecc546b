cgsched(1) "cgsched @VERSION@"

# NAME

cgsched - queue commands, and run each in a cgroup of its own

# SYNOPSIS

*cgsched* [_COMMAND_] [_OPTIONS_] [_OPERANDS_]

# DESCRIPTION

*cgsched* queues commands and starts each once the CPUs, memory and GPUs that it
asks for are free. The kernel holds a task to its limits, counts what it uses,
and leaves no process of it behind. The queue survives crashes and power cuts.

```
cgsched submit -c 4 --mem 8G -- make -j4
cgsched submit --each files.txt -- gzip {}
cgsched wait --all
```

Without a command it shows what runs, what waits and why. A command uses the
machine's shared scheduler if there is one, and else your own, which it starts
when it needs to. Data goes to stdout and messages to stderr.

# VALUES

_IDS_
	Any mix of *7*, *7-106*, *3,5* and *last*, which is your whole last submit.
	Ids count from 1 and are never used again.

_SIZE_
	*512M*, *4G*, *4GiB* or *1.5g*, in powers of 1024.

_T_
	A time: *100ms*, *90s*, *1h30m*, *2d* or *01:30:00*; or with days, as in Slurm,
	*2-12:30:00*.

_WHEN_
	For *--since* and *--until*, a point in the past: an age such as *2h* or *30d*,
	the last time that the clock showed *08:00*, *today*, *yesterday* with or without
	a time, *2025-05-01*, *2025-05-01T08:00*, *now*, or Unix seconds as *@1746086400*.
	A day alone is the midnight at its start. It is compared with a task's end, or
	with its submit if it has not ended; for *usage* it bounds the period that is
	summed. For *--begin*, _WHEN_ looks ahead instead.

A size or a time other than 0 needs its unit.

; COMMANDS: tools/manual.c writes these sections from the commands' tables.

# STATES

*waiting*, *ready*
	Queued. A *waiting* task waits for other tasks, and a *ready* one for resources.

*running*, *paused*
	A paused task is frozen, or held in the queue.

*cancelling*
	It was told to end, and its processes are not yet gone.

*done*, *failed*, *cancelled*
	It has ended, and all its processes are gone.

# EXIT STATUS

*0*
	Success.

*1*
	A task failed, was cancelled, or would not die.

*2*
	Bad usage, or a request that was refused.

*124*
	The time given with *--timeout* passed.

*125*
	The scheduler could not be reached or broke, or the output could not be written.

*cgsched run* exits as its task did: with its code, 128+N for signal N, 124 at
its time limit, 126 or 127 if the program cannot run, and 125 for anything else.
*sbatch* and the other commands of Slurm give Slurm's exit codes.

# ENVIRONMENT

*CGSCHED_DIR*
	Selects a private scheduler whose state, logs, settings and socket are all
	in this folder.

*NO_COLOR*
	Turns colour off.

A task gets the environment of its submit, and these:

*CGSCHED_TASK_ID*, *CGSCHED_ATTEMPT*, *CGSCHED_CPUS*
	Its id, its attempt counted from 1, and the CPUs that it holds.

*CGSCHED_INDEX*
	Its index in a sweep.

*CGSCHED_RESULT*
	The file to write its result to.

*CGSCHED_INPUT_0*, *CGSCHED_INPUT_1*, ..., *CGSCHED_INPUTS*
	The results of its inputs, and a file that lists them all.

*CGSCHED_GPUS*, *CUDA_VISIBLE_DEVICES*
	On a machine with GPUs, those that it was given.

*CGSCHED_ACTOR*, *CGSCHED_WORKER*, *CGSCHED_PROTOCOL*
	In an actor's worker: the actor's name, the worker's number from 0, and its protocol.

# SEE ALSO

*cgschedd*(8), *cgsched.conf*(5), *libcgsched*(3), *cgroups*(7)
