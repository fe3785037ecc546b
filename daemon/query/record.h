/* A task as clients and hooks see it. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/exec/runner.h"

typedef struct RecordFields {
    StringList keys; /* empty for all but "series", which is large */
    unsigned parts;  /* those that hold any of the keys */
    bool estimates;  /* the expected start and deadlocks too: too costly for more than one task */
    const Caller *reader; /* NULL if nothing is to be kept back */
} RecordFields;

RecordFields record_fields(StringList keys);
void record_build(Core *core, Runner *runner, const Task *task, const RecordFields *fields,
                  Dict *out);

/* Adds "size" and "checksum". The result may be NULL, for an empty one. */
void record_add_result(Dict *dict, const Result *result);
