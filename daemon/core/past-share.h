/* Keeps each owner's past share (see sched/share.h) up to date, and says when to store it. */
#pragma once

#include "daemon/core/core.h"

/* Lets `elapsed` count towards each owner's past share, as they hold resources now. */
void shares_advance(Core *core, usec_t elapsed);
/* Marks the shares to be stored, if they have been left long enough. */
void shares_review(Core *core);
/* The same whatever their age. */
void shares_flush(Core *core);
