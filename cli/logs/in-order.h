/* Prints each task's whole output once it and all tasks before it have ended, for `submit --wait`.
 * What a task wrote to stderr goes to stderr. */
#pragma once

#include "cli/foreground/progress.h"
#include "protocol/sweep.h"

typedef struct InOrder {
    const char *prefix; /* for each line, with placeholders; or NULL */
    Sweep sweep;
    uint64_t row;     /* of the next task */
    Ids ids;          /* in the order of printing */
    size_t n_printed; /* ranges; the next one shrinks as its tasks are printed */
    bool is_mid_line; /* on a terminal, where the bar would erase that line */
    bool has_failed;  /* some output could not be read */
} InOrder;

ProgressHook in_order_hook(InOrder *order);
