/* Messages for a person, on stderr. Control characters in them are escaped, and lines after the
 * first are indented. Those that return int return the exit code that goes with the message. */
#pragma once

#include "cli/args/command.h"

void message(const char *format, ...) _printf_(1, 2);
/* A handler for the library's notices. */
void message_notice(const char *text, void *userdata);
int usage_error(const char *format, ...) _printf_(1, 2);
/* For the failure r of a call on the client. */
int client_error(const cgsched_client *client, int r);
/* For a write to stdout that failed with `cause`, of either sign. */
int output_error(int cause);
