/* Reads a result that is a JSON object as a flat list of keys and values. */
#pragma once

#include "base/buffer.h"
#include "cli/results/value.h"

/* If `text` is one JSON object, appends its members to `members` and returns true. A nested object
 * gives keys such as "test.loss", an array is one string with its JSON text, and null is
 * VALUE_NONE. */
bool flatten_object(const char *text, Buffer *members);

/* Steps through `members`, from a `*cursor` of 0. */
bool flatten_next(const Buffer *members, size_t *cursor, const char **ret_key, Value *ret_value);
