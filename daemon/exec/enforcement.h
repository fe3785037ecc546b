/* Names how each limit is enforced, for task records and `info`. */
#pragma once

#include "daemon/model/model.h"

/* Adds a key for each limit. */
void enforcement_describe(const uint8_t enforced[LIMIT_ON_COUNT], Dict *out);
