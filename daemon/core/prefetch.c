#include "daemon/core/prefetch.h"

#include "daemon/core/attempt.h"
#include "daemon/core/graph.h"
#include "daemon/sched/queue.h"

/* A line is as long as the run of brief tasks before it, so a break wastes little. */
#define SHORTEST_STREAK 8
#define LONGEST_STREAK 256
#define STANDBY_PER_MEMBER 4

static bool has_inputs(const Batch *batch) {
    for (size_t i = 0; i < batch->edges.n; i++)
        if (edge_carries_input(&batch->edges.items[i]))
            return true;
    return false;
}

/* Which GPU or core a task gets depends on who ended, and an input may go while it stands by. */
bool line_suits(const Core *core, const Spec *spec) {
    const Policy *policy = &core->policy;
    return spec->streak >= SHORTEST_STREAK && spec->need.place == PLACE_LOCAL &&
           !need_wants_gpu(&spec->need) && !spec->pin && !spec->batch->is_pool &&
           policy->runs_lines && policy->runs_lines(policy->userdata, spec) &&
           !has_inputs(spec->batch);
}

static void enlist(Line *line, Attempt *attempt) {
    attempt->line = line->number;
    list_append(attempt->standby ? &line->standby : &line->members, &attempt->line_link);
    *(attempt->standby ? &line->n_standby : &line->n_members) += 1;
}

static void delist(Line *line, Attempt *attempt) {
    attempt->line = 0;
    list_remove(&attempt->line_link);
    *(attempt->standby ? &line->n_standby : &line->n_members) -= 1;
}

/* The executor may have started it already, or may have had nobody on standby at that moment. */
static void promote(Core *core) {
    Line *line = &core->line;
    Attempt *attempt = LIST_FIRST(&line->standby, Attempt, line_link);
    delist(line, attempt);
    attempt_end_standby(core, attempt, line->jumped);
    attempt_add_effect(core, attempt, EFFECT_PROCEED);
    enlist(line, attempt);
}

void core_break_line(Core *core) {
    Line *line = &core->line;
    if (line->n_standby > 0)
        line->spec->streak /= 4;
    LIST_FOREACH (attempt, &line->standby, Attempt, line_link) {
        delist(line, attempt);
        attempt_end_standby(core, attempt, line->jumped);
        attempt_add_effect(core, attempt, EFFECT_RECALL);
    }
    LIST_FOREACH (attempt, &line->members, Attempt, line_link)
        delist(line, attempt);
    line->spec = NULL;
}

void line_start(Core *core, Spec *spec, uint64_t jumped) {
    Line *line = &core->line;
    if (line->spec == spec && line->n_standby > 0) {
        line->jumped = jumped;
        promote(core);
        return;
    }

    Attempt *attempt = attempt_begin(core, spec_first_ready(spec), jumped);
    if (line->spec != spec && line->n_standby == 0 && line_suits(core, spec)) {
        core_break_line(core);
        line->spec = spec;
        line->number++;
    }
    if (line->spec == spec)
        enlist(line, attempt);
}

/* The spec's last task stays in the queue, where it keeps the spec's rank. */
void line_extend(Core *core, uint64_t jumped) {
    Line *line = &core->line;
    const Link *ready = &line->spec->ready;
    line->jumped = jumped;
    while (line->n_standby < MIN(line->spec->streak, line->n_members * STANDBY_PER_MEMBER) &&
           ready->next != ready->prev)
        enlist(line, attempt_begin_standby(core, spec_first_ready(line->spec)));
}

static bool is_plain_member(const Line *line, const Attempt *attempt) {
    return !attempt->standby && attempt->task->spec == line->spec && attempt->stop == STOP_NONE &&
           !attempt->paused && !attempt->exited && attempt->n_waits == 0 &&
           attempt->cpus == line->spec->need.amounts.of[RESOURCE_CPUS];
}

void line_check(Core *core, const Attempt *attempt) {
    if (attempt->line > 0 && !is_plain_member(&core->line, attempt))
        core_break_line(core);
}

void line_leave(Core *core, Attempt *attempt, const Outcome *outcome) {
    Line *line = &core->line;
    Spec *spec = attempt->task->spec;
    /* One that has exited before its end had a result to seal, and kept its place meanwhile. */
    bool clean =
        outcome && outcome->reason == REASON_EXIT && outcome->exit_code == 0 && !attempt->exited;
    if (clean && outcome->ended_at - outcome->started_at <= core->policy.brief)
        spec->streak = MIN(spec->streak + 1, LONGEST_STREAK);
    else if (outcome)
        spec->streak /= 2;

    if (attempt->line == 0)
        return;
    if (!clean || attempt->standby) {
        core_break_line(core);
        return;
    }
    delist(line, attempt);
    if (line->n_standby > 0)
        promote(core);
    else if (line->n_members == 0)
        line->spec = NULL;
}
