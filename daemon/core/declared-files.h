/* The files that a task declares with --reads and --writes. daemon/exec/freshness.h checks them. */
#pragma once

#include "daemon/model/model.h"

static inline bool spec_declares_files(const Spec *spec) {
    return spec->reads.size > 0 || spec->writes.size > 0;
}

/* Refuses declarations that could never be checked, and rows that would write the same path. */
int declared_files_check(const Sweep *sweep, const Spec *spec, Error *error);

/* Appends `patterns`, such as the spec's `reads`, with a row's placeholders filled in, as absolute
 * paths. */
void row_expand_paths(const Sweep *sweep, uint64_t row, const Spec *spec, StringList patterns,
                      Buffer *paths);
