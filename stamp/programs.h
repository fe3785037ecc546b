/* The code that a command runs, as far as its words show it. It counts as input without --reads. */
#pragma once

#include "stamp/string-set.h"

/* Appends the absolute paths of the programs and scripts that a command names: a program on the
 * search path, a file with a suffix such as .py, or an executable one that is given by a path. Only
 * readable regular files are listed, some perhaps twice. The current folder must be `cwd`. */
void programs_find(StringList argv, const char *search_path, const char *cwd, Buffer *paths);
/* Whether one of these files holds the text. Very large ones are not searched. */
bool programs_mention(const StringSet *programs, const char *text);
