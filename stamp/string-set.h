/* A list of strings, sorted and without repeats, so that a task with very many files is not checked
 * in quadratic time. */
#pragma once

#include "protocol/dict.h"

typedef struct StringSet {
    char **items; /* they point into the list */
    size_t n;
} StringSet;

StringSet string_set_of(StringList list);
void string_set_clear(StringSet *set);
#define _cleanup_string_set_ _cleanup_(string_set_clear)

bool string_set_has(const StringSet *set, const char *text);
bool string_set_has_prefix(const StringSet *set, const char *prefix);
