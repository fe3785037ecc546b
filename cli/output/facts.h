/* Lines of "label  value" on stdout, as `show` and `info` print them. Values are never cut, and an
 * empty one prints no line. */
#pragma once

#include "base/buffer.h"
#include "cli/output/library.h"

void fact(const char *label, const char *value);
void factf(const char *label, const char *format, ...) _printf_(2, 3);
/* Prints the buffer, and empties it. */
void fact_take(const char *label, Buffer *value);
/* A key of any type; a dictionary shows as "a=1, b=2". */
void fact_of(const char *label, const cgsched_record *record, const char *key);
/* Appends an item, after a comma unless the buffer is empty. */
void list_item(Buffer *list, const char *format, ...) _printf_(2, 3);
