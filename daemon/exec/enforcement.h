/* Names how each limit is enforced, for task records and `info`. */
#pragma once

#include "daemon/model/model.h"

/* Adds a key for each limit. With a spec, those on I/O and on GPU memory are left out unless it has
 * them. */
void enforcement_describe(const uint8_t enforced[LIMIT_ON_COUNT], const Spec *spec, Dict *out);
