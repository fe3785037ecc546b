/* Makes the public cgsched_record from the dictionary of a reply. */
#pragma once

#include "lib/cgsched.h"
#include "lib/cleanup.h"
#include "protocol/dict.h"

/* Takes the dictionary, and duplicates the descriptors in it. */
int record_new(Dict *dict, cgsched_record **ret);
/* Copies a record that lies within another, so that it can outlive that one. */
int record_copy(const cgsched_record *record, cgsched_record **ret);
const Dict *record_dict(const cgsched_record *record);
