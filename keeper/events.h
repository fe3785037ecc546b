/* A ward's state, as the daemon is told it. */
#pragma once

#include "keeper/children.h"

/* Describes the next ward that is news; false if there is none, or if all of it can wait. */
bool news_next(Wards *wards, Dict *state, Descriptors *descriptors);
