#include "daemon/core/prefetch.h"

#include "daemon/core/attempt.h"
#include "daemon/core/declared-files.h"
#include "daemon/core/graph.h"
#include "daemon/core/ready.h"

/* No more are prefetched than have lately been brief, so that recalling them wastes little. */
#define SHORTEST_STREAK 8
#define LONGEST_STREAK 256
#define PREFETCHED_PER_MEMBER 4

static bool has_inputs(const Batch *batch) {
    return dict_has(&batch->record, edge_keys[EDGE_INPUT]) ||
           dict_has(&batch->record, edge_keys[EDGE_INPUT_EACH]);
}

/* Which GPU, core or {%} a task gets depends on who ended, and an input may be evicted while a
 * start is prefetched. A prefetched start cannot wait for a thread to make a TMPDIR, or for a check
 * of its files. */
bool prefetch_suits(const Core *core, const Spec *spec) {
    const Policy *policy = &core->policy;
    return spec->streak >= SHORTEST_STREAK && spec->need.executor_kind == EXECUTOR_LOCAL &&
           !need_wants_gpu(&spec->need) && !spec->pin && !spec->mem_auto && !spec->tmp &&
           !spec->uses_slot && !spec->batch->is_pool && spec_preempt_mode(spec) == PREEMPT_NEVER &&
           core->claims.n == 0 && core->n_suspended == 0 && core->bookings.n == 0 &&
           policy->can_prefetch && policy->can_prefetch(policy->userdata, spec) &&
           !has_inputs(spec->batch) && !spec_declares_files(spec);
}

static void enlist(PrefetchGroup *group, Attempt *attempt) {
    attempt->prefetch_group = group->number;
    list_append(attempt->prefetched ? &group->prefetched : &group->members,
                &attempt->prefetch_link);
    *(attempt->prefetched ? &group->n_prefetched : &group->n_members) += 1;
}

static void delist(PrefetchGroup *group, Attempt *attempt) {
    attempt->prefetch_group = 0;
    list_remove(&attempt->prefetch_link);
    *(attempt->prefetched ? &group->n_prefetched : &group->n_members) -= 1;
}

/* The executor may have started it already, or may have had no prefetched start at that moment. */
static void promote(Core *core) {
    PrefetchGroup *group = &core->prefetch_group;
    Attempt *attempt = LIST_FIRST(&group->prefetched, Attempt, prefetch_link);
    delist(group, attempt);
    attempt_promote_prefetched(core, attempt, group->backfilled);
    attempt_add_effect(core, attempt, EFFECT_PROCEED);
    enlist(group, attempt);
}

void core_stop_prefetch(Core *core) {
    PrefetchGroup *group = &core->prefetch_group;
    if (group->n_prefetched > 0)
        group->spec->streak /= 4;
    LIST_FOREACH (attempt, &group->prefetched, Attempt, prefetch_link) {
        delist(group, attempt);
        attempt_promote_prefetched(core, attempt, group->backfilled);
        attempt_add_effect(core, attempt, EFFECT_RECALL);
    }
    LIST_FOREACH (attempt, &group->members, Attempt, prefetch_link)
        delist(group, attempt);
    group->spec = NULL;
}

void prefetch_start(Core *core, const Decision *start) {
    PrefetchGroup *group = &core->prefetch_group;
    Spec *spec = start->spec;
    if (group->spec == spec && (start->borrows || start->takes_over))
        core_stop_prefetch(core);
    if (group->spec == spec && group->n_prefetched > 0) {
        group->backfilled = start->backfilled;
        promote(core);
        return;
    }

    Attempt *attempt = attempt_begin(core, spec_first_ready(spec), start);
    if (group->spec != spec && group->n_prefetched == 0 && prefetch_suits(core, spec)) {
        core_stop_prefetch(core);
        group->spec = spec;
        group->number++;
    }
    if (group->spec == spec)
        enlist(group, attempt);
}

/* The spec's last task stays in the queue, where it keeps the spec's rank. */
void prefetch_extend(Core *core, uint64_t backfilled) {
    PrefetchGroup *group = &core->prefetch_group;
    const Link *ready = &group->spec->ready;
    group->backfilled = backfilled;
    while (group->n_prefetched <
               MIN(group->spec->streak, group->n_members * PREFETCHED_PER_MEMBER) &&
           ready->next != ready->prev)
        enlist(group, attempt_begin_prefetched(core, spec_first_ready(group->spec)));
}

static bool is_plain_member(const PrefetchGroup *group, const Attempt *attempt) {
    return !attempt->prefetched && attempt->task->spec == group->spec &&
           attempt->stop == STOP_NONE && attempt->yielding == PREEMPT_NEVER && !attempt->paused &&
           !attempt->exited && attempt->n_waits == 0 &&
           attempt->cpus == group->spec->need.amounts.of[RESOURCE_CPUS];
}

void prefetch_check(Core *core, const Attempt *attempt) {
    if (attempt->prefetch_group > 0 && !is_plain_member(&core->prefetch_group, attempt))
        core_stop_prefetch(core);
}

void prefetch_leave(Core *core, Attempt *attempt, const Outcome *outcome) {
    PrefetchGroup *group = &core->prefetch_group;
    Spec *spec = attempt->task->spec;
    /* One that has exited before its end had a result to seal, and kept its slot meanwhile. */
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
    delist(group, attempt);
    if (group->n_prefetched > 0)
        promote(core);
    else if (group->n_members == 0)
        group->spec = NULL;
}
