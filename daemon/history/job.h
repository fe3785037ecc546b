/* What history.c needs of each kind of job. */
#pragma once

#include "daemon/history/history.h"
#include "daemon/store/copies.h"

/* What a step returns, unless it fails. */
enum {
    JOB_DONE,
    JOB_YIELD, /* take the next step in the next turn */
    JOB_READ,  /* take it once the archive has been read */
    JOB_WAIT,  /* it has begun another job, and calls history_job_proceed() itself */
};

typedef struct HistoryJob HistoryJob;

typedef struct HistoryJobOps {
    /* `copies` is what was just read for it, or NULL. They are freed after the step. */
    int (*step)(HistoryJob *job, Copies *copies);
    /* Optional. Called just before the read, after which no batch leaves memory until the step. */
    void (*prepare)(HistoryJob *job);
    int (*read)(HistoryJob *job, Copies *copies, Database *db); /* on the thread */
    void (*clear)(HistoryJob *job);                             /* optional */
} HistoryJobOps;

/* The first member of a job, which is allocated with malloc(). */
struct HistoryJob {
    const HistoryJobOps *ops;
    Completion completion;
    bool delays_archival; /* nothing is archived until it is done */

    History *history;
    Core *core;
    /* During a step that follows a read: the batches that were dropped from memory, but that the
     * store still had. */
    const Ids *gone;
    Database *db; /* during prepare(): the connection that the read will use */
    Link link;
};

/* Takes the first step, and ownership of the job. */
int history_job_begin(History *history, HistoryJob *job);
/* Acts on what a later step returned. */
void history_job_proceed(HistoryJob *job, int r);
