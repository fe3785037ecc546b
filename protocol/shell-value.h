/* Puts a value into a slot of a script, so that the shell takes it as that text and never as code.
 *
 * A value that is harmless at its place is written as it is. Any other is read from a variable, so
 * a mistake of the scanner can give the wrong text but cannot run it. A few places have neither
 * variables nor quotes, and so cannot take every value. */
#pragma once

#include "protocol/shell-scan.h"

/* Whether there are values that the slot cannot take. */
bool shell_slot_is_restricted(const ShellSlot *slot);
/* Whether two slots take the same values. */
bool shell_slots_are_alike(const ShellSlot *a, const ShellSlot *b);
/* NULL if the slot can take the value. Otherwise the reason, for a message: "in arithmetic, which
 * ...". */
const char *shell_slot_refusal(const ShellSlot *slot, const char *value);

/* `variable` names a variable that holds the value. Without one, the value is quoted instead.
 * Returns whether it referred to the variable. */
bool shell_slot_fill(const ShellSlot *slot, const char *value, const char *variable, Buffer *out);
