/* The rules that a task must meet to be let into its queue: who may use that, and the maxima. */
#pragma once

#include "daemon/core/core.h"

/* Gives limits to options that have none, and shortens a grace to the implicit bound. The result is
 * stored with the task, so that a change of settings does not change what is queued. */
void admission_add_defaults(const Core *core, Owner *owner, Dict *options);
/* Each does a part of that alone. */
void admission_add_memory(const Core *core, Owner *owner, Queue *queue, Dict *options);
void admission_bound_grace(const Queue *queue, Dict *options);

/* The time limit of a task that gives none; 0 for no limit. */
usec_t queue_default_time(const Core *core, const Queue *queue);
/* The most that one task of the owner could ever be given in the queue. */
uint64_t queue_most_memory(const Core *core, Owner *owner, Queue *queue);
bool queue_admits(const Queue *queue, const Credentials *credentials);

int admission_check_access(const Spec *spec, const Credentials *credentials, Error *error);
/* Refuses a limit that is over its maximum, or is 0 so as to escape one. It looks only at the keys
 * that `given` has; NULL stands for all. */
int admission_check_maxima(const Core *core, Owner *owner, const Spec *spec, const Dict *given,
                           Error *error);

/* Gives a plain --gpu-mem auto its maximum: the largest GPU that the task could get. */
void admission_add_gpu_memory(const Core *core, Dict *options);
