/* `cgsched show`: prints one task in full. */
#include <signal.h>

#include "base/text.h"
#include "cli/args/command.h"
#include "cli/logs/hints.h"
#include "cli/logs/print.h"
#include "cli/output/bottlenecks.h"
#include "cli/output/explain.h"
#include "cli/output/facts.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "cli/output/sparklines.h"

#define STDERR_LINES 10
#define STDERR_BYTES 4096

typedef enum Unit {
    UNIT_PLAIN,
    UNIT_BYTES,
    UNIT_SECONDS,
} Unit;

typedef struct Amount {
    const char *key, *label;
    Unit unit;
} Amount;

/* Appends those of the amounts that the record has, with commas between. `amounts` ends in {0}. */
static void add_amounts(Buffer *line, const cgsched_record *record, const Amount *amounts) {
    for (const Amount *amount = amounts; amount->key; amount++) {
        _cleanup_buffer_ Buffer text = {0};
        double value = cgsched_record_double(record, amount->key, 1);
        if (cgsched_record_type(record, amount->key) == CGSCHED_ABSENT || value <= 0)
            continue;
        if (amount->unit == UNIT_PLAIN)
            format_value(record, amount->key, 0, &text);
        else
            buffer_puts(&text, amount->unit == UNIT_BYTES ? format_size((uint64_t)value).text
                                                          : format_seconds(value).text);
        if (text.size > 0)
            list_item(line, "%s %s", amount->label, text.data);
    }
}

static const char *size_of(const cgsched_record *record, const char *key, Formatted *holder) {
    *holder = format_size((uint64_t)cgsched_record_int(record, key, 0));
    return holder->text;
}

static void print_auto_memory(const cgsched_record *task, const char *key, const char *what) {
    const cgsched_record *learnt = cgsched_record_child(task, key);
    int64_t n_runs = cgsched_record_int(learnt, "runs", 0);
    int64_t initial = cgsched_record_int(learnt, "initial", 0);
    _cleanup_buffer_ Buffer line = {0};
    Formatted size;
    if (!learnt)
        return;
    buffer_printf(&line, "%s of %s, ", size_of(learnt, "initial", &size), what);
    if (cgsched_record_int(learnt, "floor", 0) >= initial)
        buffer_puts(&line, "as its last attempt needed more than it had");
    else if (n_runs == 0)
        buffer_puts(&line, "the most, as no task of its kind had ended");
    else
        buffer_printf(&line, "%s %" PRId64 " earlier run%s of its kind needed up to %s",
                      cgsched_record_int(learnt, "largest", 0) > initial ? "the most, although"
                                                                         : "as",
                      n_runs, plural((uint64_t)n_runs), size_of(learnt, "largest", &size));
    if (cgsched_record_int(learnt, "reserved", 0) > initial)
        buffer_printf(&line, "; raised to %s as it ran", size_of(learnt, "reserved", &size));
    fact_take("reserved", &line);
}

static void add_gpu_use(Buffer *line, const cgsched_record *record, const char *label,
                        const char *load_key, const char *memory_key) {
    double load = cgsched_record_double(record, load_key, -1);
    int64_t memory = cgsched_record_int(record, memory_key, -1);
    if (load >= 0)
        list_item(line, "%sload %.0f%%", *label ? "mean " : "", 100 * load);
    if (memory >= 0)
        list_item(line, "%smemory %s", label, format_size((uint64_t)memory).text);
}

static void print_gpu_use(const cgsched_record *task) {
    _cleanup_buffer_ Buffer line = {0};
    const cgsched_record *card;
    int64_t limit = cgsched_record_int(task, "gpu_memory_limit", 0);
    add_gpu_use(&line, task, "", "gpu_load", "gpu_memory");
    add_gpu_use(&line, task, "peak ", "gpu_mean_load", "gpu_peak_memory");
    if (limit > 0)
        list_item(&line, "limit %s", format_size((uint64_t)limit).text);
    fact_take("gpu use", &line);
    for (size_t i = 0; cgsched_record_count(task, "gpu_cards") > 1 &&
                       (card = cgsched_record_at(task, "gpu_cards", i));
         i++) {
        list_item(&line, "%s", cgsched_record_string(card, "uuid") ?: "");
        add_gpu_use(&line, card, "", "load", "memory");
        fact_take("", &line);
    }
}

static void print_resources(const cgsched_record *task) {
    static const Amount asked[] = {
        {"memory", "memory", UNIT_BYTES},
        {"pids", "pids", UNIT_PLAIN},
        {"gpus", "gpus", UNIT_PLAIN},
        {"gpu_model", "gpu model", UNIT_PLAIN},
        {"gpu_memory", "gpu memory", UNIT_BYTES},
        {"resources", "resources", UNIT_PLAIN},
        {"time", "time", UNIT_SECONDS},
        {"retries", "retries", UNIT_PLAIN},
        {"io_max", "io per second", UNIT_BYTES},
        {"io_weight", "io weight", UNIT_PLAIN},
        {0},
    };
    static const Amount used[] = {
        {"cpu_seconds", "cpu time", UNIT_SECONDS},
        {"memory", "memory", UNIT_BYTES},
        {"peak_memory", "peak memory", UNIT_BYTES},
        {"needed_memory", "needed memory", UNIT_BYTES},
        {0},
    };
    static const Amount io[] = {
        {"read_bytes", "read", UNIT_BYTES},
        {"written_bytes", "wrote", UNIT_BYTES},
        {0},
    };
    static const Amount stalled[] = {
        {"cpu", "cpu", UNIT_SECONDS},
        {"memory", "memory", UNIT_SECONDS},
        {"io", "io", UNIT_SECONDS},
        {0},
    };

    _cleanup_buffer_ Buffer line = {0};
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    double cpus = cgsched_record_double(limits, "cpus", 0);
    if (cpus > 0)
        list_item(&line, "cpus %g%s", cpus,
                  cgsched_record_flag(limits, "pin")           ? " (pinned)"
                  : cgsched_record_flag(limits, "cpus_capped") ? ""
                                                               : " (may use idle cores)");
    add_amounts(&line, limits, asked);
    if (cgsched_record_flag(limits, "grow"))
        list_item(&line, "doubled if passed");
    fact_take("limits", &line);
    print_auto_memory(task, "auto_memory", "memory");
    print_auto_memory(task, "auto_gpu_memory", "GPU memory");
    fact_of("enforced", task, "enforced");
    fact_of("gpus", task, "gpus");
    print_gpu_use(task);
    add_amounts(&line, task, used);
    fact_take("used", &line);
    add_amounts(&line, task, io);
    fact_take("disk", &line);
    add_amounts(&line, cgsched_record_child(task, "pressure"), stalled);
    fact_take("pressure", &line);
    bottlenecks_print(task);
}

static void print_expected_start(const cgsched_record *task) {
    double start = cgsched_record_double(task, "expected_start", 0);
    double wait = start - usec_to_seconds(clock_now(CLOCK_REALTIME));
    int64_t unbounded = cgsched_record_int(task, "expected_after", 0);
    if (start > 0)
        factf("expected", "to start by %s, in %s", format_moment(start).text,
              format_seconds(MAX(wait, 0)).text);
    else if (unbounded > 0)
        factf("expected", "start unknown, as task %" PRId64 " has no known end", unbounded);
}

static void print_preemption(const cgsched_record *task) {
    _cleanup_buffer_ Buffer line = {0};
    const cgsched_record *warning = cgsched_record_child(task, "warning");
    int signal = (int)cgsched_record_int(warning, "signal", 0);
    if (cgsched_record_string(task, "preemptible"))
        list_item(&line, "preemptible (%s)", cgsched_record_string(task, "preemptible"));
    if (cgsched_record_flag(task, "beyond_cap"))
        list_item(&line, "runs beyond its owner's cap");
    if (cgsched_record_flag(task, "preempt"))
        list_item(&line, "may displace its owner's lower tasks");
    fact_take("preempt", &line);
    if (signal > 0 && sigabbrev_np(signal))
        buffer_printf(&line, "SIG%s", sigabbrev_np(signal));
    else if (signal > 0)
        buffer_printf(&line, "signal %d", signal);
    const char *target = cgsched_record_string(warning, "to");
    if (target && !streq(target, "main"))
        buffer_printf(&line, " to %s", streq(target, "all") ? "all its processes" : "its steps");
    if (signal > 0)
        factf("warning", "%s, %s ahead", line.data,
              format_seconds(cgsched_record_double(warning, "lead", 0)).text);
}

static void print_audit(const cgsched_record *task) {
    const cgsched_record *entry;
    for (size_t i = 0; (entry = cgsched_record_at(task, "audit", i)); i++) {
        _cleanup_buffer_ Buffer keys = {0};
        const char *text = cgsched_record_string(entry, "message");
        for (const char *const *key = cgsched_record_strings(entry, "keys"); key && *key; key++)
            buffer_printf(&keys, " --%s", *key);
        factf(i == 0 ? "changed" : "", "%s, %s%s by %s%s%s",
              format_moment(cgsched_record_double(entry, "at", 0)).text,
              cgsched_record_string(entry, "action"), buffer_string(&keys),
              cgsched_record_string(entry, "user"), text ? ": " : "", text ?: "");
    }
    fact_of("locked", task, "locked");
}

static void print_times(const cgsched_record *task) {
    double submitted = cgsched_record_double(task, "submitted_at", 0);
    double started = cgsched_record_double(task, "started_at", 0);
    double ended = cgsched_record_double(task, "ended_at", 0);
    fact("submitted", format_moment(submitted).text);
    print_expected_start(task);
    if (cgsched_record_double(task, "every", 0) > 0)
        fact("every", format_seconds(cgsched_record_double(task, "every", 0)).text);
    if (cgsched_record_double(task, "next_run_at", 0) > 0)
        fact("next run", format_moment(cgsched_record_double(task, "next_run_at", 0)).text);
    if (cgsched_record_int(task, "last_run", 0) > 0)
        factf("last run", "task %" PRId64, cgsched_record_int(task, "last_run", 0));
    if (started > 0)
        factf("started", "%s, %s later", format_moment(started).text,
              format_seconds(started - submitted).text);
    if (ended > 0 && started > 0)
        factf("ended", "%s, after %s", format_moment(ended).text,
              format_seconds(ended - started).text);
    else if (ended > 0)
        fact("ended", format_moment(ended).text);
    else if (started > 0)
        fact("elapsed", format_seconds(task_elapsed(task)).text);
}

static void print_attempts(const cgsched_record *task) {
    static const Amount ends[] = {
        {"reason", "reason", UNIT_PLAIN},
        {"exit_code", "exit code", UNIT_PLAIN},
        {"signal", "signal", UNIT_PLAIN},
        {"cause", "for task", UNIT_PLAIN},
        {"grew_from_memory", "outgrew memory of", UNIT_BYTES},
        {"grew_from_gpu_memory", "outgrew GPU memory of", UNIT_BYTES},
        {"grew_from_time", "outgrew time of", UNIT_SECONDS},
        {0},
    };
    const cgsched_record *earlier;
    if (cgsched_record_int(task, "attempt", 0) > 1)
        fact_of("attempt", task, "attempt");
    for (size_t i = 0; (earlier = cgsched_record_at(task, "history", i)); i++) {
        _cleanup_buffer_ Buffer line = {0};
        add_amounts(&line, earlier, ends);
        factf(i == 0 ? "earlier" : "", "attempt %" PRId64 ": %s",
              cgsched_record_int(earlier, "attempt", 0), buffer_string(&line));
    }
}

static void print_changes(const cgsched_record *task) {
    _cleanup_buffer_ Buffer line = {0};
    for (const char *const *text = cgsched_record_strings(task, "changed"); text && *text; text++)
        list_item(&line, "%s", *text);
    if (line.size > 0)
        factf("outdated", "%s", line.data);
    if (cgsched_record_string(task, "unrecorded"))
        factf("next time", "it will run again: %s", cgsched_record_string(task, "unrecorded"));
}

static void print_result(const cgsched_record *task) {
    const cgsched_record *result = cgsched_record_child(task, "result");
    int64_t size = cgsched_record_int(result, "size", 0);
    if (size > 0)
        factf("result", "%s%s%s%s", format_size((uint64_t)size).text,
              cgsched_record_flag(result, "present") ? "" : ", evicted",
              cgsched_record_flag(task, "kept") ? ", kept" : "",
              cgsched_record_flag(task, "pure") ? ", can be rebuilt" : "");
}

static void print_stderr(cgsched_client *client, const cgsched_record *task) {
    _cleanup_(log_clear) Log log = LOG_OF(task_id(task));
    _cleanup_buffer_ Buffer tail = {0};
    if (log_open(&log, client, "stderr", 0) >= 0)
        log_append_tail(&log, STDERR_LINES, STDERR_BYTES, &tail);
    if (tail.size == 0)
        return;

    printf("\n%sthe end of its stderr:%s\n", colour_on(STDOUT_FILENO, COLOUR_BOLD),
           colour_off(STDOUT_FILENO));
    for (const char *line = tail.data, *end; line < tail.data + tail.size; line = end + 1) {
        _cleanup_buffer_ Buffer printable = {0};
        end = rawmemchr(line, '\n');
        text_append_printable(&printable, line, (size_t)(end - line));
        printf("  %s\n", buffer_string(&printable));
    }
}

static void print_keys(const cgsched_record *task, const char *const (*pairs)[2]) {
    for (; (*pairs)[0]; pairs++)
        fact_of((*pairs)[0], task, (*pairs)[1]);
}

/* The lines of the task's message after the first, which say what to do about it. */
static void print_advice(const cgsched_record *task) {
    const char *end = strchrnul(cgsched_record_string(task, "message") ?: "", '\n');
    while (*end && end[1]) {
        _cleanup_buffer_ Buffer line = {0};
        const char *start = end + 1;
        end = strchrnul(start, '\n');
        text_append_printable(&line, start, (size_t)(end - start));
        printf("  %s\n", buffer_string(&line));
    }
}

static void print_task(cgsched_client *client, const cgsched_record *task,
                       const cgsched_record *series) {
    static const char *const identity[][2] = {
        {"name", "name"},
        {"group", "group"},
        {"tags", "tags"},
        {"key", "key"},
        {"values", "parameters"},
        {"folder", "cwd"},
        {"stdin", "stdin"},
        {"output", "output"},
        {"error", "error"},
        {"reads", "reads"},
        {"writes", "writes"},
        {"parent", "parent"},
        {"after", "after"},
        {"after any", "after_any"},
        {"after fail", "after_fail"},
        {"after tree", "after_tree"},
        {"when", "when"},
        {"when any", "when_any"},
        {"inputs", "inputs"},
        {"actor", "actor"},
        {"worker", "worker"},
        {0},
    };
    static const char *const process[][2] = {
        {"slurm job", "slurm_job_id"}, {"pid", "pid"},
        {"cgroup", "cgroup"},          {"reason", "reason"},
        {"exit code", "exit_code"},    {"signal", "signal"},
        {"killed", "killed"},          {0},
    };
    _cleanup_buffer_ Buffer line = {0}, headline = {0};
    State state = task_state(task);
    explain_state(task, ", ", &line);
    text_append_printable(&headline, line.data, line.size);
    printf("task %" PRIu64 ": %s%s%s\n", task_id(task),
           colour_on(STDOUT_FILENO, state_colour(state)), buffer_string(&headline),
           colour_off(STDOUT_FILENO));
    print_advice(task);
    buffer_clear(&line);
    format_command(task, &line);
    fact_take("command", &line);
    fact("user", format_user(cgsched_record_int(task, "uid", 0)).text);
    print_keys(task, identity);
    if (!streq_or_null(cgsched_record_string(task, "queue"), "default"))
        fact_of("queue", task, "queue");
    if (cgsched_record_int(task, "priority", 0) != 0)
        fact_of("priority", task, "priority");
    print_changes(task);
    print_times(task);
    print_resources(task);
    print_preemption(task);
    print_keys(task, process);
    if (streq_or_null(cgsched_record_string(task, "tracking"), "subreaper"))
        fact("tracking", "by a subreaper, with no cgroup to enforce limits; see 'cgsched doctor'");
    print_attempts(task);
    print_audit(task);
    print_result(task);
    sparklines_print(series);

    if (state == STATE_FAILED)
        print_stderr(client, task);
    hint_unbuffered(client, task, &line);
    if (line.size > 0)
        printf("\nits stdout is empty; %s", line.data);
    buffer_clear(&line);
    explain_next_step(task, &line);
    if (line.size > 0)
        printf("\n%s\n", line.data);
}

/* A page with the task's "series", which a whole record leaves out; or NULL. */
static cgsched_record *ask_series(cgsched_client *client, const cgsched_record *task) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    cgsched_record *page = NULL;
    TaskId id = task_id(task);
    options_add_ids(request, "ids", &(Ids){.ranges = &(IdRange){id, id}, .n = 1});
    cgsched_options_set(request, "fields", "series");
    if (task_elapsed(task) >= 1)
        cgsched_list(client, request, &page);
    return page;
}

static int run_show(Invocation *invocation) {
    _cleanup_record_ cgsched_record *page = NULL;
    cgsched_options_set_int(invocation->request, "limit", 2);
    int r = cgsched_list(invocation->client, invocation->request, &page);
    if (r < 0)
        return client_error(invocation->client, r);

    const char *ids = invocation->operands[0];
    const cgsched_record *task = cgsched_record_at(page, "tasks", 0);
    if (!task)
        return usage_error("there is no task %s", ids);
    if (cgsched_record_count(page, "tasks") > 1)
        return usage_error("'%s' is more than one task: try 'cgsched show %" PRIu64
                           "' or 'cgsched list %s'",
                           ids, task_id(task), ids);

    _cleanup_record_ cgsched_record *more = ask_series(invocation->client, task);
    const cgsched_record *series = cgsched_record_at(more, "tasks", 0);
    if (!invocation->json) {
        print_task(invocation->client, task, series);
        return EXIT_SUCCESS;
    }
    json_t *object = json_from_task(task);
    if (cgsched_record_count(series, "series") > 0)
        must(json_object_set_new(object, "series", json_from_key(series, "series")));
    json_print(object);
    return EXIT_SUCCESS;
}

COMMAND(show) = {
    .name = "show",
    .section = SECTION_WATCH,
    .summary = "Show one task in full",
    .description = "It draws what the task used over time, and says what held it back. For one "
                   "that failed, it ends with its last lines of stderr and what to try next.",
    .usage = "ID",
    .operands = KIND_IDS,
    .min_operands = 1,
    .max_operands = 1,
    .examples = {{"cgsched show last", NULL}, {"cgsched show --json 7 | jq .peak_memory", NULL}},
    .other_names = {"inspect", "describe"},
    .run = run_show,
};
