/* Messages for a person, on stderr. Control characters in them are escaped, and lines after the
 * first are indented. Those that return int return the exit code that goes with the message. */
#pragma once

#include "cli/output/library.h"

/* The CLI's exit codes, besides EXIT_SUCCESS. From 124 on they are those of timeout(1). */
enum {
    EXIT_TASK_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_TIMEOUT = 124,
    EXIT_BROKEN = 125, /* cgsched itself failed */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* What each message begins with. */
extern const char *message_prefix;

void message(const char *format, ...) _printf_(1, 2);
/* A handler for the library's notices. */
void message_notice(const char *text, void *userdata);
int usage_error(const char *format, ...) _printf_(1, 2);
/* Prints the client's last error. `r` is what the failed call returned. */
int client_error(const cgsched_client *client, int r);
/* Whether a write to stdout has failed. Call it soon after writing, as it keeps errno for
 * output_error(). */
bool output_has_failed(void);
/* Reports a write to stdout that failed with the errno `cause`, of either sign, unless
 * output_has_failed() has kept an earlier one. */
int output_error(int cause);
