/* Signals that a command handles in its loop. */
#pragma once

/* Blocks the signals, whose list ends in 0, and returns a signalfd for them or a negative errno.
 * Signals that are ignored, as under nohup, stay ignored. */
int signals_watch(const int *numbers);
/* Only blocks them, so that they wait for a later signals_watch(). */
void signals_defer(const int *numbers);
/* Unblocks a signal, so that it has its usual effect again. */
void signals_release(int number);
/* The next signal that has arrived, or 0. */
int signals_next(int fd);
/* Ends this process as the signal would have, so that a calling script stops too. */
_Noreturn void signals_die_of(int number);
