/* Drives the real core and scheduler through a workflow trace, in simulated time: once with the
 * memory that its tasks asked for, and once with --mem auto:REQUEST. docs/reference/performance.md
 * gives the rules. */

#include <stdio.h>

#include "daemon/core/attempt.h"
#include "daemon/core/growth.h"
#include "daemon/core/submit.h"
#include "tests/replay/trace.h"

typedef struct Process {
    Attempt *attempt;
    usec_t ends_at; /* USEC_INFINITY while it waits for memory that others are giving back */
} Process;

typedef struct Replay {
    const Trace *trace;
    Core *core;
    VECTOR(Process) processes;
    double reserved, used; /* byte-seconds; a run that is lost uses nothing */
    size_t n_requeued;     /* tasks */
} Replay;

static const TraceTask *task_of(const Replay *replay, const Attempt *attempt) {
    return &replay->trace->tasks.items[attempt->id - 1];
}

/* Every task completed where it was traced, so here too it gets its peak and its time. */
static void submit(Core *core, const TraceTask *task, bool is_auto) {
    const uint64_t *total = core->machine.total.of;
    _cleanup_dict_ Dict request = {0};
    _cleanup_ids_ Ids ids = {0};
    dict_add_strv(&request, "argv", (char *[]){"true", NULL});
    dict_add_string(&request, "name", task->process);
    dict_add_uint(&request, "cpus", MIN(task->cpus ?: MILLI, total[RESOURCE_CPUS]));
    dict_add_uint(&request, "mem",
                  MIN(MAX(MAX(task->memory, task->peak), 1), total[RESOURCE_MEMORY]));
    dict_add_bool(&request, "mem-auto", is_auto);
    if (task->time_limit > 0)
        dict_add_uint(&request, "time", MAX(task->time_limit, task->duration + USEC_PER_SEC));
    /* A stop must not reach its kill, or its giving up, before the run has been lost in full. */
    dict_add_uint(&request, "grace", task->duration + USEC_PER_SEC);

    Error error;
    if (core_submit(core, &(Caller){0}, &request, &ids, &error) < 0) {
        fprintf(stderr, "replay: %s\n", error.message);
        exit(EXIT_FAILURE);
    }
}

static uint64_t peak_of(const Replay *replay, const Attempt *attempt) {
    return MIN(task_of(replay, attempt)->peak, attempt->task->spec->mem);
}

static void start_tasks(Replay *replay) {
    Core *core = replay->core;
    unsigned effects;
    core_advance(core);
    core_stored(core);
    for (Attempt *attempt; (attempt = core_next_effect(core, ~0U, &effects));)
        if (effects & EFFECT_RELEASE)
            attempt_free(attempt);
        else if (effects & EFFECT_START) {
            core_attempt_running(core, attempt, NULL);
            VECTOR_PUSH(&replay->processes, (Process){attempt, USEC_INFINITY});
        }
}

/* Each takes its peak at its start, after all that fit have been started. */
static void take_memory(Replay *replay) {
    for (size_t i = 0; i < replay->processes.n; i++) {
        Process *process = &replay->processes.items[i];
        Attempt *attempt = process->attempt;
        if (process->ends_at != USEC_INFINITY)
            continue;
        core_attempt_measured(replay->core, attempt, peak_of(replay, attempt));
        if (attempt->has_outgrown || attempt->memory >= peak_of(replay, attempt))
            process->ends_at = replay->core->now.monotonic + task_of(replay, attempt)->duration;
    }
}

static void end_task(Replay *replay, Attempt *attempt) {
    uint64_t peak = peak_of(replay, attempt);
    if (attempt->has_outgrown)
        replay->n_requeued += attempt->number == 1;
    else
        replay->used += (double)peak * usec_to_seconds(task_of(replay, attempt)->duration);
    core_attempt_ended(replay->core, attempt,
                       &(Ending){.outcome = {.reason = REASON_EXIT, .usage.needed_memory = peak}});
}

static void end_next_tasks(Replay *replay) {
    Core *core = replay->core;
    usec_t next = USEC_INFINITY;
    for (size_t i = 0; i < replay->processes.n; i++)
        next = MIN(next, replay->processes.items[i].ends_at);
    assert(next != USEC_INFINITY);
    replay->reserved += (double)core->load.amounts.of[RESOURCE_MEMORY] *
                        usec_to_seconds(next - core->now.monotonic);
    core_set_time(core, (Instant){next, next});

    size_t n_left = 0;
    for (size_t i = 0; i < replay->processes.n; i++)
        if (replay->processes.items[i].ends_at == next)
            end_task(replay, replay->processes.items[i].attempt);
        else
            replay->processes.items[n_left++] = replay->processes.items[i];
    replay->processes.n = n_left;
    take_memory(replay);
}

/* Appends its figures as a JSON object. */
static void run(const Trace *trace, const Machine *machine, bool is_auto, Buffer *json) {
    const Instant start = {USEC_PER_SEC, USEC_PER_SEC};
    _cleanup_(core_freep) Core *core =
        core_new(machine, &(Policy){.history_cache = UINT64_MAX}, start);
    Replay replay = {.trace = trace, .core = core};
    for (size_t i = 0; i < trace->tasks.n; i++)
        submit(core, &trace->tasks.items[i], is_auto);
    for (start_tasks(&replay); core_n_unfinished(core) > 0; start_tasks(&replay)) {
        take_memory(&replay);
        end_next_tasks(&replay);
    }
    assert(core->n_in[STATE_DONE] == trace->tasks.n);
    VECTOR_CLEAR(&replay.processes);

    double seconds = usec_to_seconds(core->now.monotonic - start.monotonic);
    double used = replay.reserved > 0 ? replay.used / replay.reserved : 0;
    double requeued = (double)replay.n_requeued / (double)trace->tasks.n;
    printf("%-6s %12.0f s   %5.1f%% of the reserved memory used   %4.1f%% of the tasks requeued\n",
           is_auto ? "auto" : "asked", seconds, 100 * used, 100 * requeued);
    buffer_printf(json,
                  "{\"seconds\": %.3f, \"memory_used_ratio\": %.4f, \"requeued_ratio\": %.4f}",
                  seconds, used, requeued);
}

static int read_arguments(int argc, char **argv, Trace *trace, Machine *machine, Error *error) {
    uint64_t *total = machine->total.of;
    if (argc != 4 || !*argv[1])
        return error_set(error, ERROR_INVALID, "usage: make replay TRACE=FILE CPUS=64 MEM=128G");
    int r = parse_milli(argv[2], &total[RESOURCE_CPUS], error)
                ?: parse_size(argv[3], &total[RESOURCE_MEMORY], error);
    if (r >= 0 && (total[RESOURCE_CPUS] == 0 || total[RESOURCE_MEMORY] == 0))
        return error_set(error, ERROR_INVALID, "CPUS and MEM must be more than 0");
    return r ?: trace_read(argv[1], trace, error);
}

int main(int argc, char **argv) {
    _cleanup_(trace_clear) Trace trace = {0};
    _cleanup_buffer_ Buffer asked = {0}, learnt = {0};
    Machine machine = {0};
    Error error;
    if (read_arguments(argc, argv, &trace, &machine, &error) < 0) {
        fprintf(stderr, "replay: %s\n", error.message);
        return 2;
    }

    printf("%zu tasks on %s CPUs and %s; %zu rows left out\n", trace.tasks.n, argv[2], argv[3],
           trace.n_left_out);
    run(&trace, &machine, false, &asked);
    run(&trace, &machine, true, &learnt);
    printf("{\"asked\": %s, \"auto\": %s}\n", asked.data, learnt.data);
    return EXIT_SUCCESS;
}
