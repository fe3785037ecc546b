#include "daemon/core/profiles.h"

#include <ctype.h>
#include <endian.h>
#include <search.h>
#include <xxhash.h>

#include "daemon/core/claims.h"
#include "daemon/sched/forecast.h"
#include "daemon/sched/pressure.h"
#include "daemon/sched/runqueue.h"

#define KIND_BITS 31
#define LONGEST_KIND 4096 /* bytes of a command that tell its kind */
#define PROFILES_PER_OWNER 1024
#define REFRESHED_PER_TURN 2048
/* What a task this brief has taught is stored late, so that it costs the task no write. */
#define BRIEF (100 * USEC_PER_MSEC)
#define STORE_LAG USEC_PER_SEC

static int compare_profiles(const void *a, const void *b) {
    return CMP(((const Profile *)a)->key, ((const Profile *)b)->key);
}

static uint64_t hash_command(const Spec *spec) {
    char text[LONGEST_KIND];
    size_t n = 0;
    for (size_t i = 0; i < spec->argv.size && n < sizeof(text); i++) {
        char c = spec->argv.data[i];
        bool continues_number =
            n > 0 && text[n - 1] == '0' && (isdigit((unsigned char)c) || c == '.');
        if (!continues_number)
            text[n++] = isdigit((unsigned char)c) ? '0' : c;
    }
    const char *folder = spec->cwd ?: "";
    return XXH3_64bits_withSeed(text, n, XXH3_64bits(folder, strlen(folder)));
}

/* A file of commands has nothing in common with another, so each such submit is a kind. */
static uint64_t key_of(const Spec *spec) {
    const Batch *batch = spec->batch;
    uint64_t hash = spec->name              ? XXH3_64bits(spec->name, strlen(spec->name))
                    : batch->sweep.commands ? batch->first
                                            : hash_command(spec);
    return (uint64_t)batch->owner->uid << KIND_BITS | (hash & ((UINT64_C(1) << KIND_BITS) - 1));
}

static Profile *profile_get(Core *core, uint64_t key) {
    Profile **found = tfind(&(Profile){.key = key}, &core->profiles, compare_profiles);
    if (found)
        return *found;
    Profile *profile = xnew(Profile);
    profile->key = key;
    profile->owner = core_owner(core, (uid_t)(key >> KIND_BITS));
    list_init(&profile->current);
    list_init(&profile->outdated);
    if (!tsearch(profile, &core->profiles, compare_profiles))
        out_of_memory();
    return profile;
}

static void profile_free(void *p) {
    free(((Profile *)p)->past);
    free(p);
}

static void free_if_unused(Core *core, Profile *profile) {
    if (profile->refs > 0 || profile->past)
        return;
    list_remove(&profile->link);
    tdelete(profile, &core->profiles, compare_profiles);
    profile_free(profile);
}

void profile_unref(Core *core, Profile *profile) {
    if (!profile)
        return;
    profile->refs--;
    free_if_unused(core, profile);
}

static Need need_of(const Core *core, const Spec *spec) {
    const Forecast *forecast = &spec->profile->forecast;
    Need need = spec->need;
    need.duration = MIN(spec->time ?: USEC_INFINITY, forecast->duration ?: USEC_INFINITY);
    if (spec->gpu_mem_auto)
        need.gpu_memory =
            MIN(spec->gpu_mem, MAX(forecast->gpu_memory ?: spec->gpu_mem, spec->gpu_mem_floor));
    if (!spec->mem_auto)
        return need;
    uint64_t most = MIN(spec->mem, MAX(core->machine.total.of[RESOURCE_MEMORY], 1));
    need.amounts.of[RESOURCE_MEMORY] = MIN(most, MAX(forecast->memory ?: most, spec->mem_floor));
    return need;
}

/* The need must not change under a claim, or in a run queue. */
static void update_need(Core *core, Spec *spec) {
    const Need need = need_of(core, spec);
    bool is_queued = spec->runqueue != NULL;
    if (memcmp(&need, &spec->need, sizeof(need)) == 0)
        return;
    claims_drop(core, spec);
    if (is_queued)
        runqueue_erase(core, spec);
    spec->need = need;
    if (is_queued)
        runqueue_insert(runqueue_for(core, spec), spec);
    core->nothing_fits = false;
}

static Profile *profile_of(Core *core, Spec *spec) {
    if (spec->need.executor_kind != EXECUTOR_LOCAL)
        return NULL;
    if (!spec->profile) {
        spec->profile = profile_get(core, key_of(spec));
        spec->profile->refs++;
    }
    return spec->profile;
}

void profile_add_spec(Core *core, Spec *spec) {
    if (!profile_of(core, spec))
        return;
    update_need(core, spec);
    list_append(&spec->profile->current, &spec->profile_link);
}

void profile_remove_spec(Spec *spec) {
    list_remove(&spec->profile_link);
}

void profiles_refresh_specs(Core *core) {
    unsigned n = 0;
    for (Profile *profile;
         n < REFRESHED_PER_TURN && (profile = LIST_POP(&core->outdated_profiles, Profile, link));) {
        for (Spec *spec;
             n < REFRESHED_PER_TURN && (spec = LIST_POP(&profile->outdated, Spec, profile_link));
             n++)
            profile_add_spec(core, spec);
        if (!list_is_empty(&profile->outdated))
            list_append(&core->outdated_profiles, &profile->link);
    }
}

/* A forecast falls only by a clear step, so that noise does not keep a long queue being sorted. */
static uint64_t follow(uint64_t old, uint64_t new) {
    return new > old || new < old - old / 16 ? new : old;
}

static void update_forecast(Core *core, Profile *profile) {
    const Forecast old = profile->forecast, new = forecast_of(profile);
    profile->forecast =
        (Forecast){follow(old.memory, new.memory), follow(old.duration, new.duration),
                   follow(old.gpu_memory, new.gpu_memory)};
    if (memcmp(&old, &profile->forecast, sizeof(old)) == 0)
        return;
    list_splice_front(&profile->outdated, &profile->current);
    list_append(&core->outdated_profiles, &profile->link);
    core->nothing_fits = false;
}

static void update_pending(Core *core, Profile *profile) {
    uint64_t pending =
        saturating_sub(profile->n_unreserved * expected_need(profile), profile->unreserved);
    uint64_t more = pending - TAKE(profile->pending, pending);
    core->memory_use.pending += more;
    profile->owner->memory_use.pending += more;
}

void profile_begin_attempt(Core *core, Attempt *attempt) {
    Spec *spec = attempt->task->spec;
    Profile *profile = attempt->profile = profile_of(core, spec);
    attempt->memory = spec->need.amounts.of[RESOURCE_MEMORY];
    if (!profile)
        return;
    profile->refs++;
    profile->n_running++;
    attempt->gpu_evidence = profile_gpu_evidence(profile, spec->need.gpu_memory);
    if (spec->mem_auto)
        attempt->evidence =
            (Evidence){profile_n_runs(profile), profile_largest(profile), attempt->memory};
}

void profile_count(Core *core, const Attempt *attempt, int sign) {
    Profile *profile = attempt->profile;
    uint64_t measured = (uint64_t)sign * attempt->needed_memory;
    if (!profile)
        return;
    core->memory_use.measured += measured;
    profile->owner->memory_use.measured += measured;
    bool calls_reserve = attempt->task->spec->is_pool_worker && attempt->memory > 0;
    if (attempt->allocated.of[RESOURCE_MEMORY] == 0 && !calls_reserve) {
        profile->n_unreserved += (uint32_t)sign;
        profile->unreserved += measured;
    }
    update_pending(core, profile);
}

void profile_note_need(Core *core, const Attempt *attempt, bool has_settled) {
    Profile *profile = attempt->profile;
    profile->has_settled |= has_settled;
    if (attempt->needed_memory > profile->largest) {
        profile->largest = attempt->needed_memory;
        update_forecast(core, profile);
    }
    update_pending(core, profile);
}

static void observe(Observations *observations, uint64_t value) {
    if (observations->n == PROFILE_RUNS)
        memmove(observations->values, observations->values + 1, --observations->n * sizeof(value));
    observations->values[observations->n++] = value;
}

static void forget_oldest(Core *core, Owner *owner) {
    Profile *profile = LIST_POP(&owner->profiles, Profile, recent);
    owner->n_profiles--;
    if (profile->is_stored)
        VECTOR_PUSH(&core->dirty.dropped_profiles, profile->key);
    profile->is_stored = false;
    free(TAKE_PTR(profile->past));
    list_remove(&profile->dirty);
    update_forecast(core, profile);
    update_pending(core, profile);
    free_if_unused(core, profile);
}

static void make_recent(Core *core, Profile *profile) {
    Owner *owner = profile->owner;
    if (!profile->past && owner->n_profiles++ == PROFILES_PER_OWNER)
        forget_oldest(core, owner);
    if (!profile->past)
        profile->past = xcalloc(1, sizeof(*profile->past));
    list_remove(&profile->recent);
    list_append(&owner->profiles, &profile->recent);
}

/* A run that was cut short says only that its kind needs at least so much. */
static void learn(Core *core, const Attempt *attempt, const Outcome *outcome) {
    Profile *profile = attempt->profile;
    bool is_whole = outcome->reason == REASON_EXIT && outcome->exit_code == 0;
    bool ran_out = outcome->reason == REASON_OOM || attempt->has_outgrown;
    uint64_t peak = MAX(outcome->usage.needed_memory, attempt->needed_memory);
    usec_t duration = saturating_sub(outcome->ended_at - outcome->started_at, attempt->paused_for);
    if (!is_whole && !ran_out &&
        (profile_n_runs(profile) == 0 || peak <= observations_max(&profile->past->memory)))
        return;

    make_recent(core, profile);
    observe(&profile->past->memory, peak);
    if (is_whole)
        observe(&profile->past->durations, duration);
    profile->learnt_at = core->now.realtime;
    list_append(&core->dirty.profiles, &profile->dirty);
    core->dirty.profiles_are_due |= duration > BRIEF || attempt->task->spec->mem_auto;
}

static void learn_gpu(Core *core, const Attempt *attempt, const Outcome *outcome) {
    Profile *profile = attempt->profile;
    const Evidence known = profile_gpu_evidence(profile, 0);
    bool is_whole = outcome->reason == REASON_EXIT && outcome->exit_code == 0;
    if (attempt->gpu_peak == 0 ||
        (!is_whole && (known.n_runs == 0 || attempt->gpu_peak <= known.largest)))
        return;
    make_recent(core, profile);
    observe(&profile->past->gpu_memory, attempt->gpu_peak);
    profile->learnt_at = core->now.realtime;
    list_append(&core->dirty.profiles, &profile->dirty);
    core->dirty.profiles_are_due = true;
}

void profile_end_attempt(Core *core, Attempt *attempt, const Outcome *outcome) {
    Profile *profile = attempt->profile;
    if (!profile)
        return;
    if (outcome && outcome->started_at > 0) {
        learn(core, attempt, outcome);
        learn_gpu(core, attempt, outcome);
    }
    if (--profile->n_running == 0) {
        profile->largest = 0;
        profile->has_settled = false;
    }
    update_forecast(core, profile);
    update_pending(core, profile);
    profile_unref(core, TAKE_PTR(attempt->profile));
}

void profiles_flush(Core *core, bool now) {
    if (list_is_empty(&core->dirty.profiles) ||
        (!now && core->now.monotonic < core->profiles_stored_at + STORE_LAG))
        return;
    core->profiles_stored_at = core->now.monotonic;
    core->dirty.profiles_are_due = true;
}

static void save_observations(const Observations *observations, const char *key, Dict *out) {
    uint64_t values[PROFILE_RUNS];
    for (uint32_t i = 0; i < observations->n; i++)
        values[i] = htole64(observations->values[i]);
    dict_add_bytes(out, key, values, observations->n * sizeof(uint64_t));
}

void profile_save(const Profile *profile, Dict *out) {
    save_observations(&profile->past->memory, "memory", out);
    save_observations(&profile->past->durations, "durations", out);
    if (profile->past->gpu_memory.n > 0)
        save_observations(&profile->past->gpu_memory, "gpu_memory", out);
    must(dict_status(out));
}

static void restore_observations(Observations *observations, const char *key, const Dict *from) {
    DictEntry entry;
    uint64_t value;
    for (size_t at = 0; dict_find(from, key, &entry) && at + sizeof(value) <= entry.size;
         at += sizeof(value)) {
        memcpy(&value, entry.value + at, sizeof(value));
        observe(observations, MIN(le64toh(value), (uint64_t)1 << 56));
    }
}

void profile_restore(Core *core, uint64_t key, const Dict *from) {
    Profile *profile = profile_get(core, key & INT64_MAX);
    make_recent(core, profile);
    restore_observations(&profile->past->memory, "memory", from);
    restore_observations(&profile->past->durations, "durations", from);
    restore_observations(&profile->past->gpu_memory, "gpu_memory", from);
    profile->is_stored = true;
    update_forecast(core, profile);
    update_pending(core, profile);
}

void profiles_free(Core *core) {
    tdestroy(TAKE_PTR(core->profiles), profile_free);
    VECTOR_CLEAR(&core->dirty.dropped_profiles);
}
