/* A core on a made-up machine, driven by requests written as text. */
#pragma once

#include "daemon/core/calendar.h"
#include "daemon/core/drains.h"

#define RIG_UID 1000

/* 4 CPUs, 8G of memory, two GPUs of 16G, and 2 of the resource "licence". */
Machine rig_machine(void);
Core *rig_new(void);

/* Normalizes "KEY=VALUE KEY ...", where a bare key is a flag and @A,B a list. A bad one aborts. */
void rig_options(const char *text, Dict *out);
/* Submits "true" with these options, from inside `parent` if that is not 0. Returns the first id.
 * Every user is in the groups 7 and 8. */
TaskId rig_submit_as(Core *core, uid_t uid, TaskId parent, const char *format, ...) _printf_(4, 5);
#define rig_submit_from(core, ...) rig_submit_as((core), RIG_UID, __VA_ARGS__)
#define rig_submit(core, ...) rig_submit_from((core), 0, __VA_ARGS__)

/* Advances, and carries out the effects: what starts is running at once, unless it is prefetched.
 */
void rig_turn(Core *core);
void rig_pass_time(Core *core, usec_t time);
void rig_exit(Core *core, TaskId id, int code);
