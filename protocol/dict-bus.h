/* Dictionaries on D-Bus, where they are a{sv}. */
#pragma once

#include <systemd/sd-bus.h>

#include "protocol/dict.h"

#define BUS_NAME "org.cgsched.Scheduler1"
#define BUS_PATH "/org/cgsched/Scheduler1"
#define BUS_INTERFACE "org.cgsched.Scheduler1"
/* The most that the D-Bus specification allows in an array, and so in a request. */
#define BUS_ARRAY_BYTES (64 << 20)

/* Reads an a{sv} into dict. Descriptors stay the message's. A value of a type that a dictionary
 * cannot hold is an ERROR_INVALID. */
int dict_read_bus(Dict *dict, sd_bus_message *message, Error *error);
/* The same, but it gives up with -EFBIG at an array of dictionaries that is larger than this. */
int dict_read_bus_within(Dict *dict, sd_bus_message *message, size_t most_bytes, Error *error);
int dict_append_bus(const Dict *dict, sd_bus_message *message);
/* Fails with ERROR_LIMIT if a request is too large for D-Bus. The peer would drop the connection on
 * reading it. */
int dict_check_bus_size(const Dict *dict, Error *error);

/* Read and append ids as a(tt). */
int ids_read_bus(Ids *ids, sd_bus_message *message);
int ids_append_bus(const Ids *ids, sd_bus_message *message);
