/* Signals that a command handles in its loop. */
#pragma once

/* Blocks the signals, which end in 0, and returns a descriptor to read them from, or a negative
 * errno. Those that the caller was told to ignore, as by nohup, stay ignored. */
int signals_watch(const int *numbers);
/* The next that has arrived, or 0. */
int signals_next(int fd);
/* Ends this process as the signal would have, so that a calling script stops too. */
_Noreturn void signals_die_of(int number);
