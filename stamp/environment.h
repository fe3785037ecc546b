/* The part of a task's environment that counts as part of its command.
 *
 * Any variable may change what a program does, so all count but those that are known to differ from
 * one login or terminal to the next, and those that $CGSCHED_IGNORE_ENV names. */
#pragma once

#include "protocol/dict.h"

/* `overrides` are the task's --env options, which always count. Only digests of values are kept. */
void environment_fingerprint(StringList inherited, StringList overrides, Buffer *fingerprint);
