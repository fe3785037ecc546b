/* How limits are held, as records and `info` spell it. */
#pragma once

#include "daemon/core/model.h"

/* Adds a key for each limit. */
void enforcement_describe(const uint8_t enforced[LIMIT_ON_COUNT], Dict *out);
