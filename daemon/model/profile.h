/* A profile: what one owner's tasks of one kind have taken of memory and time. */
#pragma once

#include "base/clock.h"
#include "base/list.h"

#define PROFILE_RUNS 32 /* the latest that are remembered */

typedef struct Owner Owner;

/* The oldest first. */
typedef struct Observations {
    uint32_t n;
    uint64_t values[PROFILE_RUNS];
} Observations;

/* What the next task is expected to take. Each is 0 if it is not known. */
typedef struct Forecast {
    uint64_t memory; /* with a margin, for --mem auto */
    usec_t duration;
    uint64_t gpu_memory; /* likewise, for --gpu-mem auto */
} Forecast;

typedef struct Profile {
    uint64_t key; /* the owner's uid, then 31 bits of a hash of the kind */
    Owner *owner;
    uint32_t refs; /* specs and attempts */

    /* NULL until one has ended, as a queue may hold a million kinds. */
    struct {
        Observations memory, durations, gpu_memory;
    } * past;
    usec_t learnt_at;
    Link recent; /* among its owner's that have a past, least recently learnt first */
    Link dirty;
    bool is_stored;

    /* The specs in run queues, whose needs do or do not yet follow the forecast. */
    Forecast forecast;
    Link current, outdated; /* of Spec */
    Link link;              /* among the profiles that have outdated specs */

    /* Its running attempts; see sched/pressure.h. */
    uint32_t n_running, n_unreserved;
    uint64_t largest;    /* that any of them has needed */
    bool has_settled;    /* the need of one has stopped growing */
    uint64_t unreserved; /* what those without a reservation need now */
    uint64_t pending;    /* what they are expected to take on top of that */
} Profile;

/* What a reservation of --mem auto or --gpu-mem auto was made from. */
typedef struct Evidence {
    uint32_t n_runs;
    uint64_t largest;
    uint64_t reserved; /* at the start */
} Evidence;

static inline uint64_t observations_max(const Observations *observations) {
    uint64_t most = 0;
    for (uint32_t i = 0; i < observations->n; i++)
        most = MAX(most, observations->values[i]);
    return most;
}

static inline uint32_t profile_n_runs(const Profile *profile) {
    return profile->past ? profile->past->memory.n : 0;
}

/* The most memory that a task of the kind is known to have needed, running ones included. */
static inline uint64_t profile_largest(const Profile *profile) {
    return MAX(profile->largest, profile->past ? observations_max(&profile->past->memory) : 0);
}

static inline Evidence profile_gpu_evidence(const Profile *profile, uint64_t reserved) {
    if (!profile->past)
        return (Evidence){.reserved = reserved};
    const Observations *peaks = &profile->past->gpu_memory;
    return (Evidence){peaks->n, observations_max(peaks), reserved};
}
