/* Finds what works in the bash that people type into, but not in the sh that runs their line. */
#pragma once

#include <stdbool.h>

/* Describes the first such thing in a script, for the caller to free. NULL if there is none, or if
 * sh is bash here. It is a good guess, not a parse. */
char *bashism_in(const char *script);
bool is_exported_function(const char *name);
