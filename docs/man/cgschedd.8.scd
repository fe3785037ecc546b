cgschedd(8) "cgsched @VERSION@"

# NAME

cgschedd - the daemon of the cgsched task scheduler

# SYNOPSIS

*cgschedd* [*--user* | *--system*] [*--dir* _DIR_] [_OPTIONS_]

# DESCRIPTION

*cgschedd* keeps the queue, decides what runs, and serves the D-Bus interface
*org.cgsched.Scheduler1* on a socket of its own. It is rarely run by hand:
*cgsched*(1) starts a private one when it needs to, and systemd starts the shared
one.

```
systemctl enable --now cgsched.service
```

Tasks are children of a second process, *cgsched-keeper*. So the daemon can stop,
crash or be upgraded while they run, and the next one learns how they ended.
Time limits are not enforced while no daemon runs.

It needs Linux 5.4. A shared scheduler also needs Linux 5.14 and a cgroup v2 tree
that it may write to. Without those, a private one holds each task by a subreaper
process, *cgsched-reaper*, limits it by sampling and affinity, and pauses it by
signals. Where io_uring is refused it uses epoll.

# OPTIONS

*--user*
	Be the calling user's own scheduler, in the XDG folders. This is the default.

*--dir* _DIR_
	Keep the state, logs, settings and socket in _DIR_. With *--user*, _DIR_ is
	only the state folder.

*--system*
	Be the machine's service. Implies *--shared*.

*--shared*
	Serve every user, and run each task as whoever submitted it. Needs root.
	A scheduler that was once shared stays so.

*--bus*
	Also take the name on the system bus (with *--system*) or the user's bus.

*--background*
	Detach, and log to _daemon.log_ in the state folder. The first process exits
	once a daemon accepts connections.

*--if-needed*
	With *--background*: leave nothing running unless a task is unfinished.

*--doctor*
	Check what this machine offers, print the findings, and exit.

*--check*
	Check the settings file, and exit with 2 if it would be refused.

*--json*
	With *--doctor*: print them as JSON.

*--help*, *--version*
	Print the usage or the version.

# EXIT STATUS

*0*
	It was stopped, or with *--background* a daemon now runs.

*1*
	It could not start, and has said why on stderr.

*2*
	Bad usage, or with *--check* a settings file that would be refused.

*3*
	With *--if-needed*: no task is unfinished.

# FILES

_/etc/cgsched/cgsched.conf_, _~/.config/cgsched/cgsched.conf_
	The settings of the service, and of a user's own scheduler.

_/var/lib/cgsched_, _~/.local/state/cgsched_
	The queue, and by default the tasks' logs and results. In a home, each machine
	or container has a folder of its own.

_/run/cgsched_
	The service's sockets. A private scheduler has them in its state folder.

*cgsched info* prints the paths in use.

# SEE ALSO

*cgsched*(1), *cgsched.conf*(5), *cgroups*(7)
