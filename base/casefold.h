/* Comparing names whatever their case, in any script and under any locale. */
#pragma once

#include "base/macro.h"

/* Returns a new string that is the same for all names that differ only in case, or in whether an
 * accent is a character of its own (NFC and NFD). In text that is not UTF-8, only A to Z fold. */
char *casefold(const char *text, size_t size);
