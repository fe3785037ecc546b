#include "daemon/core/accounting.h"

#include "daemon/core/task.h"

#define NOT_READY USEC_INFINITY /* for Task.ready_at */
#define BYTES_PER_KIB 1024.0

static const char *const held_keys[RESOURCE_COUNTED] = {"cpus", "memory", "gpus"};

/* One attempt, as far as its charges depend on it. */
typedef struct Run {
    const Task *task;
    usec_t started_at, ended_at;
    usec_t ready_at; /* 0 if it is not known */
    bool is_first;
    const Meter *meter;
    const Usage *usage;
} Run;

static Account account_of(const Task *task) {
    const Credentials *credentials = &task_batch(task)->credentials;
    return (Account){credentials->uid, credentials->gid, spec_queue_name(task->spec)};
}

static bool has_run_before(const Task *task) {
    return dict_has(task_detail(task), "history");
}

/* Whether nothing but its `begin` can have kept the task's first attempt from the queue. */
static bool is_ready_from_submit(const Task *task) {
    const Batch *batch = task_batch(task);
    return batch->edges.n == 0 && !batch->is_pool && !task->spec->hold;
}

/* When a task whose `ready_at` is 0 became ready; 0 if that is not known. */
static usec_t implied_ready_at(const Task *task, bool is_first) {
    return is_first && is_ready_from_submit(task)
               ? MAX(task_batch(task)->submitted_at, task->spec->begin)
               : 0;
}

static double kib_seconds(uint64_t bytes, usec_t length) {
    return (double)bytes / BYTES_PER_KIB * usec_to_seconds(length);
}

/* Charges the part of a segment that lies between two times. */
static void charge_segment(Charges *charges, const Account *account, const Segment *segment,
                           usec_t since, usec_t until) {
    since = MAX(since, segment->since);
    if (since >= until)
        return;
    const uint64_t *held = segment->held;
    double per_milli = (double)(until - since) / MILLI;
    charges_spread(charges, account, FIGURE_CPU, (double)held[RESOURCE_CPUS] * per_milli, since,
                   until);
    charges_spread(charges, account, FIGURE_GPU, (double)held[RESOURCE_GPUS] * per_milli, since,
                   until);
    charges_spread(charges, account, FIGURE_MEMORY,
                   kib_seconds(held[RESOURCE_MEMORY], until - since), since, until);
}

/* Calls to actors and Slurm's jobs are only counted: they hold nothing here, and wait in other
 * queues. A pool's call is charged for what it holds, and its worker for what both use. */
static void charge_run(Charges *charges, const Run *run) {
    const Spec *spec = run->task->spec;
    ExecutorKind kind = spec->need.executor_kind;
    if (run->started_at == 0 || kind == EXECUTOR_STORED)
        return;

    const Account account = account_of(run->task);
    usec_t since = run->started_at, until = MAX(run->ended_at, since);
    Charge start = {.begin = since / BUCKET_USEC,
                    .end = since / BUCKET_USEC + 1,
                    .account = account,
                    .figures = {[FIGURE_TASKS] = run->is_first, [FIGURE_ATTEMPTS] = 1}};
    if (spec_holds_resources(spec) && run->ready_at > 0) {
        uint64_t wait = (saturating_sub(since, run->ready_at) + USEC_PER_MSEC / 2) / USEC_PER_MSEC;
        start.figures[FIGURE_WAITS] = 1;
        start.figures[FIGURE_WAITED] = start.figures[FIGURE_LONGEST_WAIT] = wait;
    }
    if (!spec->is_pool_worker)
        charges_add(charges, &start);
    if (!spec_holds_resources(spec))
        return;

    const Meter *meter = run->meter;
    charge_segment(charges, &account, &meter->previous, since, MIN(until, meter->current.since));
    charge_segment(charges, &account, &meter->current, since, until);
    if (kind == EXECUTOR_WARM)
        return;
    charges_spread(charges, &account, FIGURE_CPU_USED, (double)run->usage->cpu, since, until);
    if (meter->has_gpu_time) /* a total of 0 means that nothing was measured */
        charges_spread(charges, &account, FIGURE_GPU_USED, (double)MAX(meter->gpu_time, 1U), since,
                       until);
    if (run->usage->peak_memory > 0) /* likewise */
        charges_spread(charges, &account, FIGURE_MEMORY_USED,
                       MAX(kib_seconds(run->usage->peak_memory, until - since), 1.0), since, until);
}

static void charge_attempt(Charges *charges, const Attempt *attempt, const Outcome *outcome) {
    const Task *task = attempt->task;
    bool is_first = !has_run_before(task);
    usec_t ready_at = task->ready_at ?: implied_ready_at(task, is_first);
    charge_run(charges, &(Run){task, outcome->started_at, outcome->ended_at,
                               ready_at == NOT_READY ? 0 : ready_at, is_first, &attempt->meter,
                               &outcome->usage});
}

/* Until the attempt is known to run, its start is not known either, so changes wait for that. */
void accounting_note_allocation(Core *core, Attempt *attempt) {
    Meter *meter = &attempt->meter;
    Segment next = {0};
    memcpy(next.held, attempt->allocated.of, sizeof(next.held));
    if (!TAKE(meter->is_set, true))
        meter->current = next;
    if (!attempt->running || memcmp(next.held, meter->current.held, sizeof(next.held)) == 0)
        return;

    const Account account = account_of(attempt->task);
    charge_segment(&core->dirty.charges, &account, &meter->previous, attempt->started.realtime,
                   meter->current.since);
    next.since = MAX(core->now.realtime, meter->current.since); /* the clock may have gone back */
    meter->previous = meter->current;
    meter->current = next;
    task_touch(core, attempt->task);
}

void accounting_note_end(Core *core, const Attempt *attempt) {
    charge_attempt(&core->dirty.charges, attempt, &attempt->task->outcome);
}

void accounting_note_ready(Core *core, Task *task) {
    bool is_known = task->ready_at == 0 ? implied_ready_at(task, !has_run_before(task)) > 0
                                        : task->ready_at != NOT_READY;
    if (is_known)
        return;
    task->ready_at = core->now.realtime;
    task_touch(core, task);
}

/* This needs no write, as a restored task is found to be unready in the same way. */
void accounting_note_unready(Task *task) {
    task->ready_at = NOT_READY;
}

void accounting_save_task(const Task *task, Dict *more) {
    if (task->ready_at > 0 && task->ready_at != NOT_READY && !task_has_ended(task))
        dict_add_uint(more, "ready_at", task->ready_at);
}

void accounting_restore_task(Task *task, const Dict *more) {
    task->ready_at = dict_get_uint(more, "ready_at", 0);
}

static void save_segment(const Segment *segment, const char *key, Dict *out) {
    _cleanup_dict_ Dict item = {0};
    dict_add_uint(&item, "since", segment->since);
    for (Resource resource = 0; resource < RESOURCE_COUNTED; resource++)
        dict_add_uint(&item, held_keys[resource], segment->held[resource]);
    dict_add_dict(out, key, &item);
}

static void restore_segment(Segment *segment, const char *key, const Dict *from) {
    const Dict item = dict_get_dict(from, key);
    segment->since = dict_get_uint(&item, "since", 0);
    for (Resource resource = 0; resource < RESOURCE_COUNTED; resource++)
        segment->held[resource] = dict_get_uint(&item, held_keys[resource], 0);
}

/* An allocation that has never changed follows from the rest of the row. */
void accounting_save_attempt(const Attempt *attempt, Dict *out) {
    if (attempt->meter.current.since == 0)
        return;
    save_segment(&attempt->meter.previous, "held_before", out);
    save_segment(&attempt->meter.current, "held", out);
}

void accounting_restore_attempt(Attempt *attempt, const Dict *from) {
    attempt->meter.is_set = dict_has(from, "held");
    restore_segment(&attempt->meter.previous, "held_before", from);
    restore_segment(&attempt->meter.current, "held", from);
}

void accounting_note_measured(Attempt *attempt, const Usage *usage) {
    attempt->meter.measured = *usage;
}

void accounting_note_gpu_time(Attempt *attempt, usec_t busy) {
    attempt->meter.gpu_time = busy;
    attempt->meter.has_gpu_time = true;
}

void accounting_add_unstored(const Core *core, Charges *charges) {
    for (size_t i = 0; i < core->dirty.charges.all.n; i++)
        charges_add(charges, core->dirty.charges.all.items[i]);
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->running)
            charge_attempt(charges, attempt,
                           &(Outcome){.started_at = attempt->started.realtime,
                                      .ended_at = core->now.realtime,
                                      .usage = attempt->meter.measured});
}

static usec_t get_seconds(const Dict *dict, const char *key) {
    DictEntry entry;
    double seconds = dict_find(dict, key, &entry) ? dict_entry_double(&entry, 0) : 0;
    return seconds > 0 && seconds < 1e12 ? (usec_t)(seconds * USEC_PER_SEC + 0.5) : 0;
}

/* What the attempts held is not recorded, so each is taken to have had the task's last options. */
void accounting_charge_past(Core *core, const Task *task) {
    const Need *need = &task->spec->need;
    Meter meter = {0};
    GpuChoice gpus;
    memcpy(meter.current.held, need->amounts.of, sizeof(meter.current.held));
    if (need->gpu_memory > 0 && pool_choose_gpus(&core->machine, &(Load){0}, need, false, &gpus))
        meter.current.held[RESOURCE_GPUS] = (uint64_t)__builtin_popcountll(gpus.mask) * gpus.share;

    bool is_first = true;
    const Dict history = dict_get_dict(task_detail(task), "history");
    DICT_FOREACH (entry, &history) {
        const Dict item = dict_entry_dict(&entry);
        const Usage usage = {.cpu = get_seconds(&item, "cpu_seconds"),
                             .peak_memory = dict_get_uint(&item, "peak_memory", 0)};
        charge_run(&core->dirty.charges,
                   &(Run){task, get_seconds(&item, "started_at"), get_seconds(&item, "ended_at"),
                          implied_ready_at(task, is_first), is_first, &meter, &usage});
        is_first = false;
    }
    if (task_has_ended(task))
        charge_run(&core->dirty.charges,
                   &(Run){task, task->outcome.started_at, task->outcome.ended_at,
                          implied_ready_at(task, is_first), is_first, &meter,
                          &task->outcome.usage});
}
