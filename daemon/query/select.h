/* Which tasks a request's ids and filters select. The functions that take a span work on copies of
 * archived batches too. */
#pragma once

#include "daemon/history/scan.h"

typedef enum SelectFor {
    SELECT_TO_READ,
    SELECT_TO_WAIT,
    SELECT_TO_CHANGE,
} SelectFor;

/* Its strings point into the request. */
typedef struct Selector {
    Ids ids;                  /* normalized; all that there are, unless `named` */
    bool named;               /* the request gave ids */
    bool has_filters;         /* other than the owner */
    bool filtered;            /* some task of some batch may be left out */
    unsigned states, reasons; /* a bit each */
    const char *name, *group, *queue;
    usec_t since, until; /* bounds on a task's end, or on its submit if it has not ended */
    const Owner *owner;  /* NULL for anyone */
    bool wants_own;      /* the owner was not asked for, so naming another's task is a mistake */
    Ids excluded;        /* normalized */
    bool without_endless;
} Selector;

/* `request` is normalized. Clear the selector after a failure too. It refuses ids that no task has
 * had yet; census.h checks the others. */
int selector_init(Selector *selector, Core *core, const Caller *caller, const Dict *request,
                  SelectFor purpose, Error *error);
void selector_clear(Selector *selector);
/* Leaves out the tasks that have ended. */
void selector_only_unfinished(Selector *selector);

/* A scan of the selector's ids that passes over what cannot match. It lacks its callbacks. */
Scan selector_scan(const Selector *selector);
/* What selector_add_matches() and selector_count() need of a span. They are safe on any thread. */
Depth selector_depth_to_match(const Selector *selector, const Span *span);
Depth selector_depth_to_count(const Selector *selector, const Span *span);

bool selector_matches(const Selector *selector, const Task *task);
/* These two are for spans of a depth other than DEPTH_NONE. */
void selector_add_matches(const Selector *selector, const Span *span, Ids *ids);
/* Adds the matches to a count for each state. */
void selector_count(const Selector *selector, const Span *span, uint64_t counts[STATE_COUNT]);
/* Appends those of `candidates` that are in memory and pass the filters. */
void core_select(const Core *core, const Selector *selector, const Ids *candidates, Ids *ids);

/* "ready,running" as a bit for each. */
int parse_states(const char *text, unsigned *ret, Error *error);
