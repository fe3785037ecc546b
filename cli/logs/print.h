/* Prints logs: byte for byte, or line by line with each progress bar in its latest state. */
#pragma once

#include "cli/logs/log.h"

typedef struct LinePrinter {
    FILE *out;
    int id_width; /* of the task's id before each line; 0 for none */
    bool mixes;   /* several logs share `out`, so each one's last line is ended with a newline */
    /* The log whose line has been begun and not ended; NULL if there is none. */
    const Log *open_line;
    char prefix[64]; /* for the lines of the log that is being printed */
} LinePrinter;

/* These two print what is new, and return 0 or a negative errno. */
int log_print_bytes(Log *log, FILE *out);
/* A line that has not ended is held back unless this is the `last` time. If it is a progress bar,
 * its state is printed now and then as a line of its own. */
int log_print_lines(Log *log, LinePrinter *printer, bool last);

/* Appends the last lines, in at most `most_bytes`. Each ends in a newline, and has no carriage
 * return. */
void log_append_tail(Log *log, uint64_t lines, size_t most_bytes, Buffer *out);
