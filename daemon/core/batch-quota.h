/* What the core charges to its owners' ledgers.
 *
 * A batch counts for memory while its owner keeps it there: until it has finished, or for as long
 * as it stays if a later batch of theirs depends on it. One that is in memory only because somebody
 * looks at it does not count, or one user could use up another's quota. */
#pragma once

#include "daemon/core/core.h"

/* About what the store takes for each, besides the dictionaries in their rows. */
#define STORED_BYTES_PER_BATCH 200
#define STORED_BYTES_PER_TASK 64

/* Brings a batch's charges up to date. Call it when it joins the core, finishes, is revived or
 * gains a spec. */
void batch_charge(Batch *batch);
/* The same for a batch that has just joined, and for those that it depends on. */
void batch_charge_joined(Batch *batch);
void batch_uncharge(Batch *batch);
/* Charges a staged batch for the rows that it will have in the store. */
void batch_charge_unstored(Batch *batch);
/* What one spec with options of this size adds to Batch.spec_bytes. */
uint64_t spec_bytes(size_t options_size);

/* Refuses a batch that was just staged, and so is charged already, if it passed a quota. */
int batch_check_quotas(const Batch *batch, Error *error);
/* Refuses new specs of this many bytes for a batch. */
int batch_check_new_specs(const Batch *batch, uint64_t bytes, Error *error);
/* Refuses to retry these tasks if their finished batches would pass a quota of memory. */
int batches_check_revival(const Tasks *tasks, Error *error);

/* Charges the owners for the dirty rows, once they are written. */
void core_charge_stored(Core *core);
