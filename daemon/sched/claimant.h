/* The search for a task that pre-emption would make room for. Such a task makes a claim; see
 * core/claims.h. */
#pragma once

#include "daemon/sched/search.h"
#include "daemon/sched/victims.h"

/* Whether the spec has a ready task without a claim, that its --max-running would let start. */
bool can_claim_more(const Spec *spec);

/* The reserved task if it can claim, and otherwise the first that can. `next` is the task that can
 * start without a claim, if there is one. Its `spec` is NULL if none ranks before that. */
Ranked best_claimant(Search *search, const Ranked *next);

/* Chooses the victims and the GPUs for a spec that best_claimant() has found. */
void claimant_plan(Search *search, Spec *spec, Attempts *victims, GpuChoice *ret_gpus);
