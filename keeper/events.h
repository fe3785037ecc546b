/* A ward's state, as the daemon is told it. */
#pragma once

#include "keeper/children.h"

/* Describes the next ward that is news; false if there is none, or if all of it can wait. */
bool events_next(Children *children, Dict *state, Descriptors *descriptors);
