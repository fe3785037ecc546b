cgsched.conf(5) "cgsched @VERSION@"

# NAME

cgsched.conf - settings of the cgsched task scheduler

# SYNOPSIS

_/etc/cgsched/cgsched.conf_++
_~/.config/cgsched/cgsched.conf_++
_$CGSCHED_DIR/cgsched.conf_

# DESCRIPTION

The three files are for the shared service, a user's own scheduler, and one in a
folder. None has to exist. *cgschedd*(8) reads its file when it starts, and again
on *cgsched reload*. Only *data-dir* and the GPUs need a restart, which tasks survive.

A line is _key_ *=* _value_, a *[*_section_*]*, or a comment that begins with *#* or *;*.
Sizes and times need their units, as in *cgsched*(1). An unknown key, a bad value
or a key that is set twice keeps the daemon from starting. A user or group that
the system does not know is only a warning.

# GENERAL KEYS

These go above the first section, or under *[general]*.

*cpus* = _N_, *mem* = _SIZE_
	What all tasks together may use. By default the machine's CPUs, and its memory
	less the reserve.

*mem-reserve* = _SIZE_
	Memory kept from tasks when *mem* is not set. By default a twentieth, between 256M
	and 4G, but at most a quarter.

*default-mem* = _SIZE_, *default-time* = _T_
	The limits of a task that names none. By default there are none. The memory may be
	*auto* or *auto:*_MAX_, to have it learnt.

*default-pids* = _N_
	The same for processes and threads (4096); 0 is no limit.

*default-grace* = _T_
	The wait between SIGTERM and the kill (10s).

*max-mem* = _SIZE_, *max-time* = _T_, *max-grace* = _T_
	The most that one task may ask for. A task that has neither a limit nor a default
	gets the maximum.

*half-life* = _T_
	How fast past use stops counting in fair share (7d on a shared scheduler); 0 is
	not to count it.

*send-ahead* = _T_
	A sweep whose tasks take no longer than this (10ms) has its next starts
	prefetched (decided before a slot is free), which is faster; 0 is never.

*strict* = yes|no
	Refuse a task whose limit the kernel cannot enforce, and do not start if
	there are no cgroups (no).

*discover-gpus* = yes|no
	Look for GPUs (yes).

*gpu-uuids* = yes|no
	Put UUIDs into CUDA_VISIBLE_DEVICES, not numbers (no).

*gpu-outside-mem* = _SIZE_|off
	A GPU gets no tasks while processes outside cgsched hold this much of its
	memory (1G). With 0, any process counts.

*gpu-outside-load* = _PERCENT_
	The same, while they keep it busy for more than this part of the time (20).

*gpu-idle-limit* = _T_
	Warn, and then end, a task that leaves its GPUs idle for this long (none).

*admin-group* = _GROUP_
	Its members may do what root may.

*data-dir* = _PATH_
	Where logs and results go.

*result-quota* = _SIZE_
	Past this, results that can be rebuilt are evicted.

*log-size* = _SIZE_
	The most that one log keeps.

*keep-logs* = _T_, *keep-history* = _T_
	How long an ended task's logs and its record stay. By default both stay 90d;
	a history of 0 is for ever.

*history-cache* = _SIZE_
	Memory for the submits that ended last (4M). Older ones are read from the disk.

*slurm* = yes|no
	Whether tasks may be sent to Slurm (yes).

*slurm-max-jobs* = _N_, *slurm-poll* = _T_
	The most jobs handed to Slurm at once (5000), and the longest wait between
	status queries (10s).

# HOOKS

These go with the general keys, or under *[hooks]*. Each is a line for _/bin/sh_
that runs as the daemon's user, with the affected tasks as JSON on stdin.

*pre-kill* = _LINE_
	Before running tasks are cancelled. The kill waits for it.

*post-kill* = _LINE_
	After the kill, with *killed* for each task.

*on-end* = _LINE_
	When tasks have ended.

*hook-timeout* = _T_
	How long a hook may take (10s).

# COUNTED RESOURCES

Under *[resources]*, each _NAME_ = _COUNT_ is something that tasks reserve with
*--resource* _NAME_=_N_, such as a licence.

# USERS

*[users]* applies to each user, and *[user.*_NAME_*]* overrides it for one. 0 is no cap.

*cpus* = _N_, *mem* = _SIZE_, *gpus* = _N_
	What the user's running tasks may reserve together (0).

*queued* = _N_
	The user's unfinished tasks (10000000).

*connections* = _N_
	The user's open connections (4096).

*disk* = _SIZE_
	The user's logs, results and task records (on a shared scheduler a quarter of the data
	folder's disk, otherwise 0). Once it is used up their tasks wait, and those that go on
	writing are killed.

*daemon-mem* = _SIZE_
	What the user's submits take of the daemon's own memory (on a shared scheduler an eighth of
	the machine's, otherwise 0).

*weight* = _N_
	The user's weight in fair share (1).

# GROUPS

*[group.*_NAME_*]* is for the members of a Unix group.

*cpus* = _N_, *mem* = _SIZE_, *gpus* = _N_
	What all their running tasks may reserve together.

*weight* = _N_
	The weight of each, unless they have their own.

# QUEUES

Each *[queue.*_NAME_*]* makes a queue for *--queue* _NAME_. Tasks that name none are in *default*.

*priority* = _N_
	Tasks of a higher queue go first, whoever owns them (0).

*default-time* = _T_, *max-time* = _T_, *max-mem* = _SIZE_, *max-grace* = _T_
	In place of the general ones.

*running* = _N_, *cpus* = _N_, *mem* = _SIZE_, *gpus* = _N_
	How many of its tasks may run at once, and what they may reserve together.

*users* = _USER_..., *groups* = _GROUP_...
	Who may use it. By default everyone.

*preemptible* = requeue|freeze|no
	How its tasks yield to those of higher priority (no). They may then use idle
	resources beyond their owners' caps.

# GPUS

With any *[gpu.*_NAME_*]* section, only the GPUs that are named are handed out.

*devices* = _PATH_...
	Its device nodes. Required.

*uuid* = _TEXT_
	What goes into *CUDA_VISIBLE_DEVICES*. By default as discovered, or else _NAME_.

*memory* = _SIZE_
	Its size, for *--gpu-mem*.

# EXAMPLE

```
default-mem = 4G
admin-group = sudo

[resources]
matlab = 4

[users]
gpus = 2
```

# SEE ALSO

*cgsched*(1), *cgschedd*(8)
