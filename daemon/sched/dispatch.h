/* Which task starts next. */
#pragma once

#include "daemon/core/core.h"

/* Starts every task that may start now. */
void dispatch(Core *core);
