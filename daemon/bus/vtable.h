/* Describes the interface to sd-bus, for introspection and for calls that come through a broker. */
#pragma once

#include "daemon/bus/call.h"

/* Register it with a Connection as its userdata. The caller frees it. */
sd_bus_vtable *vtable_new(const Method *methods);
