/* `cgsched report`: what ran, as data for one web page. report.c reads the tasks, findings.c
 * analyses them, and page.c puts the data into the page. */
#pragma once

#include "cli/output/format.h"
#include "cli/output/json.h"

/* A task that has started or ended. Times are Unix seconds, and what is not known is 0. */
typedef struct Entry {
    TaskId id, batch;
    State state;
    Reason reason;
    int64_t status;                   /* its exit code or signal */
    double submitted, started, ended; /* `ended` is now for a task that still runs */
    double cpus, memory, time;        /* what it asked for; `cpus` is 0 unless it gave --cpus */
    double cpu_seconds, peak_memory;  /* the second without page cache, where that is known */
    /* The longest chain of prerequisites that ends with this task: its total run time, and the
     * number of the entry before this one. */
    double chain;
    size_t previous;
    size_t longest; /* see longest_chain() */
} Entry;

typedef struct Report {
    cgsched_client *client;
    double now;
    VECTOR(Entry) entries; /* by id, and numbered from 1 so that 0 is none */
    json_t *runs;
    uint64_t n_runs; /* including those past MOST_RUNS, which `runs` leaves out */
    /* Among the prerequisites of the task being read, the entry with the longest chain. */
    size_t longest;
    bool knows_longest;
} Report;

static inline const Entry *entry_at(const Report *report, size_t number) {
    return &report->entries.items[number - 1];
}

static inline double entry_duration(const Entry *entry) {
    return entry->started > 0 ? MAX(entry->ended - entry->started, 0) : 0;
}

/* report.c */
/* Returns a negative errno from the client. */
int report_gather(cgsched_client *client, const cgsched_options *selection, json_t **ret);
/* Makes a JSON string of the text, and frees the text. */
json_t *json_take_text(char *text);

/* findings.c */
json_t *report_critical_path(const Report *report);
json_t *report_failures(const Report *report);
json_t *report_sizing(const Report *report);

/* series.c */
/* Gives the longest of the runs their "series". Returns a negative errno from the client. */
int report_add_series(const Report *report);

/* results.c */
json_t *report_results(cgsched_client *client, const cgsched_options *selection);

/* page.c */
void report_render(const json_t *data, Buffer *out);
