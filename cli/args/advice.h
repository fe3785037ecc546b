/* Warns, when a command is submitted, that it will not run as it would in the user's shell. These
 * are never errors: a missing program may yet be built, and an odd line may be meant. */
#pragma once

#include "cli/args/command.h"
#include "protocol/dict.h"

/* Checks the task's command, which begins at operand `first`. */
void advise_on_program(const Invocation *invocation, size_t first);
/* Checks the shell lines of --commands, which are the rows of `sweep`. */
void advise_on_commands(const Invocation *invocation, const Dict *sweep);
/* Warns if a queued task seems to need this process's stdin or descriptors, which it will not
 * get. */
void advise_on_descriptors(const Invocation *invocation);
/* Warns if a foreground task has retries and piped input, as its attempts share one stdin. */
void advise_on_retries(const Invocation *invocation);

/* Whether a path, such as /dev/fd/63, names a descriptor of this process beyond the first three. */
bool path_is_descriptor(const char *path);
