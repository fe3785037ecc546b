/* The settings that a running daemon cannot change. */
#pragma once

#include "daemon/config/settings.h"

/* Exchanges those members of the two, so that `fresh` has what is in use. It gains a warning for
 * each that differed. */
void settings_keep_fixed(Settings *in_use, Settings *fresh);
