/* From a request's selection to ids. */
#pragma once

#include "daemon/core/core.h"

typedef enum SelectFor {
    SELECT_TO_READ,
    SELECT_TO_WAIT,
    SELECT_TO_CHANGE,
} SelectFor;

/* Its strings point into the request. */
typedef struct Selector {
    Ids ids;                  /* normalized; all that there are, unless `named` */
    bool named;               /* the request gave ids */
    bool filtered;            /* some task of some batch may be left out */
    unsigned states, reasons; /* a bit each */
    const char *name, *group;
    const Owner *owner; /* NULL for anyone */
    Ids excluded;       /* normalized */
    bool without_workers;
} Selector;

/* `request` is normalized. Clear the selector after a failure too. */
int selector_init(Selector *selector, Core *core, const Caller *caller, const Dict *request,
                  SelectFor purpose, Error *error);
void selector_clear(Selector *selector);

/* Leaves out the tasks that have ended. */
void selector_only_unfinished(Selector *selector);

bool selector_may_match(const Selector *selector, const Batch *batch);
bool selector_matches(const Selector *selector, const Task *task);

/* Appends up to `limit` matches in rising order from `from` on, or else the last ones up to `from`.
 * Returns where to go on from, or 0 if there are no more. */
TaskId core_select_page(const Core *core, const Selector *selector, TaskId from, uint64_t limit,
                        bool reverse, Ids *ids);
void core_select(const Core *core, const Selector *selector, Ids *ids);
/* Adds the matches in a span to a count for each state. */
void selector_count(const Selector *selector, const Span *span, uint64_t counts[STATE_COUNT]);

/* "ready,running" as a bit for each. */
int parse_states(const char *text, unsigned *ret, Error *error);
