#include "daemon/core/prefetch.h"

#include "daemon/core/attempt.h"
#include "daemon/core/graph.h"
#include "daemon/core/ready.h"

/* A line is as long as the run of brief tasks before it, so a break wastes little. */
#define SHORTEST_STREAK 8
#define LONGEST_STREAK 256
#define PREFETCHED_PER_MEMBER 4

static bool has_inputs(const Batch *batch) {
    for (size_t i = 0; i < batch->edges.n; i++)
        if (edge_carries_input(&batch->edges.items[i]))
            return true;
    return false;
}

/* Which GPU or core a task gets depends on who ended, and an input may go while it stands by. */
bool prefetch_suits(const Core *core, const Spec *spec) {
    const Policy *policy = &core->policy;
    return spec->streak >= SHORTEST_STREAK && spec->need.executor_kind == EXECUTOR_LOCAL &&
           !need_wants_gpu(&spec->need) && !spec->pin && !spec->batch->is_pool &&
           policy->can_prefetch && policy->can_prefetch(policy->userdata, spec) &&
           !has_inputs(spec->batch);
}

static void enlist(PrefetchGroup *prefetch_group, Attempt *attempt) {
    attempt->prefetch_group = prefetch_group->number;
    list_append(attempt->prefetched ? &prefetch_group->prefetched : &prefetch_group->members,
                &attempt->prefetch_link);
    *(attempt->prefetched ? &prefetch_group->n_prefetched : &prefetch_group->n_members) += 1;
}

static void delist(PrefetchGroup *prefetch_group, Attempt *attempt) {
    attempt->prefetch_group = 0;
    list_remove(&attempt->prefetch_link);
    *(attempt->prefetched ? &prefetch_group->n_prefetched : &prefetch_group->n_members) -= 1;
}

/* The executor may have started it already, or may have had nobody on standby at that moment. */
static void promote(Core *core) {
    PrefetchGroup *prefetch_group = &core->prefetch_group;
    Attempt *attempt = LIST_FIRST(&prefetch_group->prefetched, Attempt, prefetch_link);
    delist(prefetch_group, attempt);
    attempt_promote_prefetched(core, attempt, prefetch_group->backfilled);
    attempt_add_effect(core, attempt, EFFECT_PROCEED);
    enlist(prefetch_group, attempt);
}

void core_stop_prefetch(Core *core) {
    PrefetchGroup *prefetch_group = &core->prefetch_group;
    if (prefetch_group->n_prefetched > 0)
        prefetch_group->spec->streak /= 4;
    LIST_FOREACH (attempt, &prefetch_group->prefetched, Attempt, prefetch_link) {
        delist(prefetch_group, attempt);
        attempt_promote_prefetched(core, attempt, prefetch_group->backfilled);
        attempt_add_effect(core, attempt, EFFECT_RECALL);
    }
    LIST_FOREACH (attempt, &prefetch_group->members, Attempt, prefetch_link)
        delist(prefetch_group, attempt);
    prefetch_group->spec = NULL;
}

void prefetch_start(Core *core, Spec *spec, uint64_t backfilled) {
    PrefetchGroup *prefetch_group = &core->prefetch_group;
    if (prefetch_group->spec == spec && prefetch_group->n_prefetched > 0) {
        prefetch_group->backfilled = backfilled;
        promote(core);
        return;
    }

    Attempt *attempt = attempt_begin(core, spec_first_ready(spec), backfilled);
    if (prefetch_group->spec != spec && prefetch_group->n_prefetched == 0 &&
        prefetch_suits(core, spec)) {
        core_stop_prefetch(core);
        prefetch_group->spec = spec;
        prefetch_group->number++;
    }
    if (prefetch_group->spec == spec)
        enlist(prefetch_group, attempt);
}

/* The spec's last task stays in the queue, where it keeps the spec's rank. */
void prefetch_extend(Core *core, uint64_t backfilled) {
    PrefetchGroup *prefetch_group = &core->prefetch_group;
    const Link *ready = &prefetch_group->spec->ready;
    prefetch_group->backfilled = backfilled;
    while (prefetch_group->n_prefetched < MIN(prefetch_group->spec->streak,
                                              prefetch_group->n_members * PREFETCHED_PER_MEMBER) &&
           ready->next != ready->prev)
        enlist(prefetch_group,
               attempt_begin_prefetched(core, spec_first_ready(prefetch_group->spec)));
}

static bool is_plain_member(const PrefetchGroup *prefetch_group, const Attempt *attempt) {
    return !attempt->prefetched && attempt->task->spec == prefetch_group->spec &&
           attempt->stop == STOP_NONE && !attempt->paused && !attempt->exited &&
           attempt->n_waits == 0 &&
           attempt->cpus == prefetch_group->spec->need.amounts.of[RESOURCE_CPUS];
}

void prefetch_check(Core *core, const Attempt *attempt) {
    if (attempt->prefetch_group > 0 && !is_plain_member(&core->prefetch_group, attempt))
        core_stop_prefetch(core);
}

void prefetch_leave(Core *core, Attempt *attempt, const Outcome *outcome) {
    PrefetchGroup *prefetch_group = &core->prefetch_group;
    Spec *spec = attempt->task->spec;
    /* One that has exited before its end had a result to seal, and kept its place meanwhile. */
    bool clean =
        outcome && outcome->reason == REASON_EXIT && outcome->exit_code == 0 && !attempt->exited;
    if (clean && outcome->ended_at - outcome->started_at <= core->policy.brief)
        spec->streak = MIN(spec->streak + 1, LONGEST_STREAK);
    else if (outcome)
        spec->streak /= 2;

    if (attempt->prefetch_group == 0)
        return;
    if (!clean || attempt->prefetched) {
        core_stop_prefetch(core);
        return;
    }
    delist(prefetch_group, attempt);
    if (prefetch_group->n_prefetched > 0)
        promote(core);
    else if (prefetch_group->n_members == 0)
        prefetch_group->spec = NULL;
}
