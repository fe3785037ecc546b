/* Reads and writes the table "charges"; see model/charges.h. Its rows are never deleted. */
#pragma once

#include "daemon/model/charges.h"
#include "daemon/store/database.h"

/* Adds them to the rows that are there, as a part of a transaction. */
void database_add_charges(Database *db, const Charges *charges);

/* Visits the charges that overlap the buckets from `begin` up to `end`. */
typedef void ChargeVisit(void *userdata, const Charge *charge);
int database_read_charges(Database *db, uint64_t begin, uint64_t end, ChargeVisit *visit,
                          void *userdata);
