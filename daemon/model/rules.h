/* The administrator's rules for queues, groups and the size of a task, as the settings file gives
 * them. Shares of a CPU or GPU are thousandths, sizes are bytes, and a limit of 0 is none. */
#pragma once

#include <sys/types.h>

#include "base/alloc.h"
#include "base/clock.h"

/* How a task yields when it is pre-empted. The numbers are stored. */
typedef enum PreemptMode {
    PREEMPT_NEVER,
    PREEMPT_REQUEUE, /* it is stopped, and runs again later */
    PREEMPT_FREEZE,  /* it is frozen, and gives back only its CPUs */
    PREEMPT_MODE_COUNT,
} PreemptMode;

/* "no", "requeue" and "freeze", then NULL. */
extern const char *const preempt_mode_names[PREEMPT_MODE_COUNT + 1];

/* The most that one task may ask for. */
typedef struct Maxima {
    uint64_t memory;
    usec_t time, grace;
} Maxima;

typedef VECTOR(id_t) IdList;

typedef struct QueueRules {
    char *name;
    int32_t priority;
    usec_t default_time;
    Maxima max;                           /* where one is 0, the general one holds */
    uint64_t cpus, memory, gpus, running; /* of all its tasks together */
    PreemptMode preempt_mode;
    bool is_restricted; /* to these users, and the members of these groups */
    IdList users, groups;
} QueueRules;

typedef struct GroupRules {
    char *name;
    gid_t gid;
    IdList users;                /* those that the group database lists */
    uint64_t cpus, memory, gpus; /* of all its members' tasks together */
    uint64_t weight;             /* of each member, in thousandths; 0 if it sets none */
} GroupRules;

typedef struct Rules {
    bool shared; /* between users who need not trust one another */
    Maxima max;
    usec_t half_life; /* of past use; 0 if that does not count */
    VECTOR(QueueRules) queues;
    VECTOR(GroupRules) groups;
} Rules;

/* What bounds a grace on a shared scheduler whose settings have no `max-grace`. */
#define IMPLICIT_MAX_GRACE (300 * USEC_PER_SEC)

bool id_list_contains(const IdList *members, id_t id);
void rules_clear(Rules *rules);
