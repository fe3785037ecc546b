#include "daemon/exec/local/gpu-use.h"

#include <inttypes.h>

#include "base/log.h"
#include "daemon/core/accounting.h"
#include "daemon/core/attempt.h"
#include "daemon/core/gpu-growth.h"
#include "daemon/exec/local/run.h"
#include "daemon/gpu/outside.h"

/* On the cgroup, so that the totals outlive the daemon. */
#define TOTALS_ATTRIBUTE "user.cgsched.gpu"
/* In the handle. */
#define KEY_HELD_BY "gpu_memory_held_by"
#define KEY_PASSED "passed_gpu_memory"

#define IDLE_MARK_AFTER (USEC_PER_SEC * 60 * 5)
/* A longer time between two samples is not taken to have been like the second. */
#define LONGEST_STEP (30 * USEC_PER_SEC)
#define GIB ((uint64_t)1 << 30)
#define MIB ((uint64_t)1 << 20)

static Enforcement means_on(const Local *local, size_t index) {
    return gpus_memory_means(local->config.gpus, index,
                             local->root->no_cgroups ? NULL : &local->root->controllers);
}

Enforcement gpu_use_enforcement(const Local *local) {
    Enforcement weakest = ENFORCED_NONE;
    for (size_t i = 0; i < gpus_count(local->config.gpus); i++) {
        Enforcement means = means_on(local, i);
        if (means == ENFORCED_NONE)
            return means;
        if (weakest != ENFORCED_SAMPLED)
            weakest = means;
    }
    return weakest;
}

void gpu_use_list_gaps(const Local *local, const Spec *spec, Buffer *gaps) {
    for (size_t i = 0; spec_shares_gpu(spec) && i < gpus_count(local->config.gpus); i++) {
        Enforcement means = means_on(local, i);
        if ((spec->need.unfit_gpus >> i & 1) ||
            (means != ENFORCED_NONE &&
             (means != ENFORCED_SAMPLED || !local->config.settings->strict)))
            continue;
        buffer_printf(gaps, "a share of GPU %zu is %s\n'cgsched doctor' tells why%c", i,
                      means == ENFORCED_NONE ? "only a reservation, as its memory is not measured"
                                             : "held only by sampling",
                      '\0');
        return;
    }
}

/* A share is always of one GPU. */
static size_t shared_gpu(const Run *run) {
    return (size_t)__builtin_ctzll(run->attempt->gpu_mask);
}

static uint64_t gpu_size(const Run *run) {
    return gpus_get(run->local->config.gpus, shared_gpu(run))->memory;
}

static uint64_t limit_of(const Run *run) {
    const Spec *spec = run->attempt->task->spec;
    if (run->attempt->gpu_mask == 0 || !spec_shares_gpu(spec))
        return 0;
    return MAX(spec->gpu_mem, gpu_size(run) * spec->gpus / MILLI);
}

/* With --gpu-mem auto, the driver or dmem holds it to its present share, for its neighbours' sake.
 */
static uint64_t hard_limit(const Run *run) {
    return MIN(run->gpu.limit, attempt_gpu_reservation(run->local->config.core, run->attempt));
}

static void note_means(Run *run, Enforcement means) {
    run->enforced[LIMIT_ON_GPU_MEMORY] = means;
    dict_remove(&run->attempt->handle, KEY_HELD_BY);
    dict_add_uint(&run->attempt->handle, KEY_HELD_BY, means);
    runner_report_handle(run->local->executor.runner, run->attempt);
}

typedef struct DriverLimit {
    Local *local;
    char name[KEEPER_NAME_SIZE];
} DriverLimit;

static void on_driver_limit(void *userdata, const char *failure) {
    _cleanup_free_ DriverLimit *limit = userdata;
    Run *run = run_find(limit->local, limit->name);
    if (!run || !run->attempt || !run->attempt->task || run->phase >= PHASE_DRAINING)
        return;
    if (failure)
        log_warning("the driver does not limit the GPU memory of attempt %s, so sampling does: %s",
                    run->name, failure);
    else
        note_means(run, ENFORCED_DRIVER);
}

/* The task starts meanwhile. Sampling goes on in any case, and catches what it took before. */
static void ask_driver(Run *run) {
    Local *local = run->local;
    DriverLimit *limit = xnew(DriverLimit);
    limit->local = local;
    memcpy(limit->name, run->name, sizeof(limit->name));
    _cleanup_free_ char *folder = xasprintf("%s/%s", local->root->tasks_folder, run->path);
    gpu_watch_limit(local->config.gpu_watch, shared_gpu(run), folder, hard_limit(run),
                    on_driver_limit, limit);
}

int gpu_use_set_limit(Run *run) {
    run->gpu.limit = limit_of(run);
    if (run->gpu.limit == 0)
        return 0;
    Enforcement means = means_on(run->local, shared_gpu(run));
    if (means == ENFORCED_DMEM) {
        _cleanup_close_ int fd = cgroup_open(run_cgroup(run));
        int r = fd < 0 ? fd
                       : gpus_limit_by_dmem(run->local->config.gpus, shared_gpu(run), fd,
                                            hard_limit(run));
        if (r < 0)
            return r;
    } else if (means == ENFORCED_DRIVER) {
        ask_driver(run);
        if (run->enforced[LIMIT_ON_GPU_MEMORY] != ENFORCED_DRIVER)
            means = ENFORCED_SAMPLED;
    }
    note_means(run, means);
    return 0;
}

void gpu_use_adopt(Run *run) {
    if (run->attempt->gpu_mask == 0)
        return;
    (void)tree_recall(run_tree(run), TOTALS_ATTRIBUTE, &run->gpu.totals, sizeof(GpuTotals));
    if (run->gpu.totals.measured > 0)
        accounting_note_gpu_time(run->attempt, run->gpu.totals.busy);
    /* A task that an earlier release started has no such key, and was promised no limit. */
    uint64_t means = dict_get_uint(&run->attempt->handle, KEY_HELD_BY, ENFORCED_NONE);
    if (means == ENFORCED_NONE || means >= ENFORCED_COUNT)
        return;
    run->gpu.limit = limit_of(run);
    run->enforced[LIMIT_ON_GPU_MEMORY] = (uint8_t)means;
}

/* Where the driver has no load for each process, the card's is the task's if nobody else is on it,
 * or if it is 0. */
static GpuUse use_of_card(const Attempt *attempt, const GpuReading *reading) {
    GpuUse use = {0};
    bool has_others = false, lacks_memory = false, lacks_load = false, has_unseen = false;
    bool has_own = false, has_outsider = false;
    for (size_t i = 0; i < reading->processes.n; i++) {
        const GpuProcess *process = &reading->processes.items[i];
        if (process->task != attempt->id || process->attempt != attempt->number) {
            has_others |= !process->is_desktop;
            has_outsider |= gpu_process_competes(process);
            has_unseen |= process->task == 0 && !*process->name;
            continue;
        }
        has_own = true;
        lacks_memory |= process->memory == GPU_UNKNOWN;
        lacks_load |= process->load == GPU_UNKNOWN;
        use.memory += MAX(process->memory, 0);
        use.load = MIN(use.load + MAX(process->load, 0), 100);
    }
    if (!reading->lists_processes || (has_unseen && !has_own))
        return (GpuUse){GPU_UNKNOWN, reading->load == 0 ? 0 : GPU_UNKNOWN};
    if (lacks_memory && use.memory == 0)
        use.memory = GPU_UNKNOWN;
    /* A program that only renders is not among NVML's compute processes. */
    if ((lacks_load || !has_own) && (!has_others || reading->load == 0))
        use.load = reading->load == GPU_UNKNOWN && !has_own ? 0 : reading->load;
    /* An outsider may be doing its work, as an MPS server or a Docker container does. */
    else if (lacks_load || (!has_own && has_outsider))
        use.load = GPU_UNKNOWN;
    return use;
}

/* Memory is summed over its cards, and so is the load. */
static GpuUse read_cards(Run *run, const GpuSample *sample) {
    GpuUse sum = {GPU_UNKNOWN, 0};
    run->gpu.cards.n = 0;
    for (uint64_t mask = run->attempt->gpu_mask; mask; mask &= mask - 1) {
        GpuUse use = use_of_card(run->attempt, &sample->readings.items[__builtin_ctzll(mask)]);
        VECTOR_PUSH(&run->gpu.cards, use);
        if (use.memory != GPU_UNKNOWN) {
            sum.memory = MAX(sum.memory, 0) + use.memory;
            run->gpu.totals.peak_memory = MAX(run->gpu.totals.peak_memory, (uint64_t)use.memory);
        }
        sum.load =
            use.load == GPU_UNKNOWN || sum.load == GPU_UNKNOWN ? GPU_UNKNOWN : sum.load + use.load;
    }
    return sum;
}

static void add_to_totals(Run *run, GpuUse use, usec_t at) {
    GpuRun *gpu = &run->gpu;
    GpuTotals *totals = &gpu->totals;
    usec_t since = MAX(gpu->sampled_at, run->started.monotonic);
    usec_t step = run->adopted && gpu->sampled_at == 0 ? 0 : saturating_sub(at, since);
    step = MIN(step, LONGEST_STEP);
    bool has_changed = gpu->sampled_at > 0 && use.memory != gpu->now.memory;
    if (use.load != GPU_UNKNOWN) {
        totals->measured += step;
        totals->busy += step * (uint64_t)use.load / 100;
        accounting_note_gpu_time(run->attempt, totals->busy);
    }
    if (use.load != 0 || has_changed)
        totals->idle = totals->was_warned = 0;
    else if (!run->attempt->paused)
        totals->idle += step;
    gpu->now = use;
    gpu->sampled_at = at;
}

static void report_peak(Run *run) {
    Attempt *attempt = run->attempt;
    Core *core = run->local->config.core;
    uint32_t share = attempt->gpu_share;
    run->gpu.totals.had_neighbours |= core->load.gpus[shared_gpu(run)] > share;
    core_attempt_gpu_measured(core, attempt, run->gpu.totals.peak_memory);
    int r = attempt->gpu_share != share ? gpu_use_set_limit(run) : 0;
    if (r < 0)
        log_warning("cannot raise the GPU memory limit of attempt %s: %s", run->name, strerror(-r));
}

static void check_memory(Run *run) {
    Dict *handle = &run->attempt->handle;
    if (run->gpu.limit == 0 || run->gpu.now.memory <= (int64_t)run->gpu.limit)
        return;
    if (!dict_has(handle, KEY_PASSED)) {
        dict_add_bool(handle, KEY_PASSED, true);
        runner_report_handle(run->local->executor.runner, run->attempt);
    }
    run->effects |= EFFECT_KILL;
    run->local->advance(run);
}

/* An actor's worker has --idle for this. */
static usec_t idle_limit(const Run *run) {
    return task_batch(run->attempt->task)->is_pool ? 0
                                                   : run->local->config.settings->gpu_idle_limit;
}

static usec_t idle_warning_after(const Run *run) {
    const Spec *spec = run->attempt->task->spec;
    usec_t limit = idle_limit(run), lead = spec->signal != 0 ? warning_lead(spec->signal) : limit;
    return limit - (lead < limit ? lead : limit / 2);
}

static void check_idleness(Run *run) {
    GpuTotals *totals = &run->gpu.totals;
    Core *core = run->local->config.core;
    usec_t limit = idle_limit(run);
    if (limit == 0 || run->attempt->stop != STOP_NONE || run->attempt->paused ||
        totals->idle == 0 || totals->idle < idle_warning_after(run))
        return;
    if (!TAKE(totals->was_warned, true)) {
        log_warning("task %" PRIu64 " has left its GPU idle for %s", run->attempt->id,
                    format_duration(totals->idle).text);
        /* Its time from here on is whole, even if the limit was only just set. */
        totals->warned_at = totals->idle;
        if (run->attempt->task->spec->signal != 0)
            attempt_warn(core, run->attempt);
    } else if (totals->idle >= totals->warned_at + limit - idle_warning_after(run)) {
        _cleanup_free_ char *message =
            xasprintf("it left its GPU idle for %s, the gpu-idle-limit\nrun the steps that need no "
                      "GPU as tasks without --gpus",
                      format_duration(limit).text);
        core_attempt_time_out(core, run->attempt, message);
    }
}

void gpu_use_apply_sample(Local *local, const GpuSample *sample) {
    LIST_FOREACH (run, &local->runs, Run, link) {
        if (!run->attempt || !run->attempt->task || run->attempt->gpu_mask == 0 ||
            !run->announced || run->phase == PHASE_ENDED)
            continue;
        add_to_totals(run, read_cards(run, sample), sample->at);
        report_peak(run);
        if (!run->attempt->exited)
            check_idleness(run);
        (void)tree_note(run_tree(run), TOTALS_ATTRIBUTE, &run->gpu.totals, sizeof(GpuTotals));
        check_memory(run);
    }
}

/* The load is added up anew, as the totals rise in steps that do not line up with the series. */
void gpu_use_extend_series(Run *run, usec_t age) {
    Series *series = &run->measurement.series;
    const Track *track = &series->tracks[METRIC_GPUS];
    if (run->gpu.sampled_at == 0)
        return;
    usec_t busy = saturating_sub(age, track->until) * (uint64_t)MAX(run->gpu.now.load, 0) / 100;
    series_add(series, METRIC_GPUS, age, track->last + busy);
    series_add(series, METRIC_GPU_MEMORY, age, (uint64_t)MAX(run->gpu.now.memory, 0));
}

static void describe_totals(const Run *run, Dict *detail) {
    const GpuTotals *totals = &run->gpu.totals;
    if (run->gpu.limit > 0)
        dict_add_uint(detail, "gpu_memory_limit", run->gpu.limit);
    if (totals->peak_memory > 0)
        dict_add_uint(detail, "gpu_peak_memory", totals->peak_memory);
    if (totals->measured == 0)
        return;
    dict_add_double(detail, "gpu_seconds", usec_to_seconds(totals->busy));
    dict_add_double(detail, "gpu_mean_load",
                    (double)totals->busy / (double)totals->measured /
                        __builtin_popcountll(run->attempt->gpu_mask));
}

static void describe_use(GpuUse use, size_t n_cards, const char *memory_key, const char *load_key,
                         Dict *out) {
    if (use.memory != GPU_UNKNOWN)
        dict_add_int(out, memory_key, use.memory);
    if (use.load != GPU_UNKNOWN)
        dict_add_double(out, load_key, use.load / 100.0 / (double)n_cards);
}

static void describe_idleness(const Run *run, Dict *detail) {
    const GpuTotals *totals = &run->gpu.totals;
    usec_t limit = idle_limit(run);
    if (totals->idle < IDLE_MARK_AFTER && !totals->was_warned)
        return;
    dict_add_double(detail, "gpu_idle_seconds", usec_to_seconds(totals->idle));
    if (dict_has(detail, "message") || run->attempt->stop != STOP_NONE || run->attempt->paused)
        return;
    _cleanup_buffer_ Buffer text = {0};
    buffer_printf(&text, "its GPU has been idle for %s",
                  format_duration(totals->idle / USEC_PER_SEC * USEC_PER_SEC).text);
    if (limit > 0)
        buffer_printf(&text, ", and it is ended after %s", format_duration(limit).text);
    dict_add_text(detail, "message", buffer_string(&text));
}

void gpu_use_describe(const Run *run, Dict *detail) {
    if (run->attempt->gpu_mask == 0)
        return;
    describe_totals(run, detail);
    if (run->gpu.cards.n == 0)
        return;
    describe_use(run->gpu.now, run->gpu.cards.n, "gpu_memory", "gpu_load", detail);
    describe_idleness(run, detail);

    _cleanup_dict_ Dict cards = {0};
    const GpuUse *use = run->gpu.cards.items;
    for (uint64_t mask = run->attempt->gpu_mask; mask; mask &= mask - 1) {
        _cleanup_dict_ Dict card = {0};
        dict_add_text(&card, "uuid",
                      gpus_get(run->local->config.gpus, (size_t)__builtin_ctzll(mask))->uuid);
        describe_use(*use++, 1, "memory", "load", &card);
        dict_push(&cards, &card);
    }
    dict_add_array(detail, "gpu_cards", &cards);
}

/* Twice the limit, or a quarter more than the peak, in whole M or G. */
static void suggest_more(const Run *run, Buffer *message) {
    uint64_t peak = run->gpu.totals.peak_memory, more = MAX(2 * run->gpu.limit, peak + peak / 4);
    uint64_t unit = more >= GIB ? GIB : MIB, count = DIV_ROUND_UP(more, unit);
    buffer_puts(message, "\nto run it again with more: cgsched retry ");
    if (count * unit >= gpu_size(run))
        buffer_puts(message, "--gpus 1");
    else
        buffer_printf(message, "--gpu-mem %" PRIu64 "%c", count, unit == GIB ? 'G' : 'M');
    buffer_printf(message, " %" PRIu64, run->attempt->id);
}

/* The driver and dmem refuse an allocation and tell nobody. So a task that fails under them is
 * taken to have run out if it was last seen near its limit, and otherwise gets a hint. */
void gpu_use_describe_end(const Run *run, Ending *ending, Dict *detail, Buffer *message) {
    Outcome *outcome = &ending->outcome;
    if (run->attempt->gpu_mask == 0)
        return;
    describe_totals(run, detail);
    uint64_t limit = run->gpu.limit, peak = run->gpu.totals.peak_memory;
    uint8_t means = run->enforced[LIMIT_ON_GPU_MEMORY];
    bool succeeded = outcome->reason == REASON_EXIT && outcome->exit_code == 0;
    bool was_killed = dict_has(&run->attempt->handle, KEY_PASSED);
    bool may_have_been_refused = (means == ENFORCED_DRIVER || means == ENFORCED_DMEM) &&
                                 outcome->reason == REASON_EXIT && !succeeded && message->size == 0;
    ending->may_have_lacked_gpu_memory =
        may_have_been_refused || run->gpu.totals.had_neighbours ||
        run->local->config.core->load.gpus[shared_gpu(run)] > run->attempt->gpu_share;
    if (was_killed && (!succeeded || run->attempt->exited)) {
        buffer_truncate(message, 0);
        buffer_puts(message, "it passed");
    } else if (may_have_been_refused && run->gpu.now.memory >= (int64_t)(limit - limit / 10))
        buffer_printf(message, "it exited with code %d at", outcome->exit_code);
    else {
        if (may_have_been_refused)
            buffer_printf(message,
                          "exited with code %d; allocations past its GPU memory limit of %s fail",
                          outcome->exit_code, format_size(limit).text);
        return;
    }
    outcome->reason = REASON_OOM;
    ending->passed_gpu_limit = true;
    dict_add_bool(detail, "gpu_oom", true);
    buffer_printf(message, " its GPU memory limit of %s (peak %s)", format_size(limit).text,
                  format_size(peak).text);
    suggest_more(run, message);
}
