/* `cgsched advise`: evidence.c gathers what like tasks asked for and used, suggest.c chooses their
 * next limits, and print.c shows both. */
#pragma once

#include "cli/output/bottlenecks.h"
#include "cli/output/format.h"

/* CPUs, bytes and seconds. 0 is no limit, or nothing measured. */
typedef struct Needs {
    double cpus, memory, time;
    double gpu_memory; /* only of the pool: that of its largest GPU */
} Needs;

typedef struct GpuEvidence {
    double count, memory; /* as asked for */
    char model[72];
    double limit, peak, load; /* the most of any task; the load is negative if unknown */
    uint64_t n_out_of_memory;
} GpuEvidence;

/* Tasks that asked for the same, and are of one sweep, or have the same owner and title. */
typedef struct Evidence {
    Ids ids;
    char *title;
    bool is_sweep;
    Needs asked;
    bool cpus_capped, pinned;
    bool memory_auto; /* so `asked.memory` is only a maximum */
    bool is_remote;   /* so this machine's pool does not bound it */

    Needs used;         /* the most that any of them used */
    double wanted_cpus; /* what one would have used, had it never waited for a CPU */
    double peak_memory; /* with page cache */
    uint64_t n_done, n_out_of_memory, n_timed_out;
    Bottlenecks lost; /* the most that any of them lost */
    GpuEvidence gpu;
} Evidence;

typedef VECTOR(Evidence) EvidenceList;

/* evidence.c */
/* Reads the selected tasks that have run a command, newest first, and `most` of them at most. The
 * list is by id. Returns a negative errno from the client. */
int evidence_gather(cgsched_client *client, const cgsched_options *selection, uint64_t most,
                    EvidenceList *ret);
void evidence_list_clear(EvidenceList *list);

/* gpus.c */
typedef struct GpuAdvice {
    double count, memory;
} GpuAdvice;

void gpu_evidence_begin(GpuEvidence *gpu, const cgsched_record *task);
void gpu_evidence_add(GpuEvidence *gpu, const cgsched_record *task);
void gpu_evidence_print(const GpuEvidence *gpu);
/* `largest` is the memory of the largest GPU. */
GpuAdvice suggest_gpus(const Evidence *evidence, double largest);

/* suggest.c */
typedef struct Advice {
    Needs limits;
    bool cpus_capped; /* otherwise --cpus is best left out */
    GpuAdvice gpus;
    double auto_memory; /* the maximum for a --mem auto that would do as well; or 0 */
} Advice;

double round_memory(double bytes);

/* `pool` bounds the CPUs and the memory. */
Advice suggest(const Evidence *evidence, Needs pool);

/* print.c */
void advice_print(const EvidenceList *list, Needs pool);
void advice_print_json(const EvidenceList *list, Needs pool);
