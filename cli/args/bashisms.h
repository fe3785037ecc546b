/* Finds syntax that works in bash, which people type into, but not in sh, which runs their line. */
#pragma once

#include <stdbool.h>

/* Describes the first bashism in a script, for the caller to free. NULL if there is none, or if sh
 * is bash on this machine. It matches patterns and does not parse, so it can be wrong. */
char *bashism_in(const char *script);
bool is_exported_function(const char *name);
