/* Warnings, at the submit, of a command that will not run as it would in the user's shell. None is
 * a refusal: a program may yet be built, and a line may mean what it says. */
#pragma once

#include "cli/args/command.h"
#include "protocol/dict.h"

/* The command begins at operand `first`. */
void advise_on_program(const Invocation *invocation, size_t first);
/* For the lines of --commands, which are the rows of `sweep`. */
void advise_on_commands(const Invocation *invocation, const Dict *sweep);
/* For a queued task, which gets none of the descriptors that the shell gave this process. */
void advise_on_descriptors(const Invocation *invocation);
/* For a task in the foreground, whose attempts share one stdin. */
void advise_on_retries(const Invocation *invocation);

/* Whether a path, such as /dev/fd/63, names a descriptor of this process beyond the first three. */
bool path_is_descriptor(const char *path);
