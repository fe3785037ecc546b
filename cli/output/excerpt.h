/* Short, printable forms of users' text, for labels. */
#pragma once

#include "cli/output/library.h"

/* Returns users' bytes as one printable line of at most `width` columns. NULL gives an empty
 * string. The caller frees it. */
char *text_excerpt(const char *text, size_t width);
/* The same for a task's or a submit's command. */
char *command_excerpt(const cgsched_record *task, size_t width);
/* The same for its name, or else its command. */
char *title_excerpt(const cgsched_record *task, size_t width);
