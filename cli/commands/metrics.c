/* `cgsched metrics`: the queue and the pool in Prometheus's text format. Every value is a gauge, as
 * `clean` and `retry` lower even the counts of ended tasks. */
#include "base/text.h"
#include "cli/args/command.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "protocol/revision.h"

typedef struct Writer {
    bool json;
    JsonStream stream;
    const char *name, *help; /* of the current metric family; `help` is NULL once it is printed */
} Writer;

typedef enum Holding {
    HOLDING_TASKS,
    HOLDING_CPUS,
    HOLDING_GPUS,
    HOLDING_MEMORY,
    HOLDING_MEMORY_IN_USE,
    HOLDING_COUNT,
} Holding;

typedef struct Holder {
    int64_t uid;
    double holdings[HOLDING_COUNT];
} Holder;

typedef VECTOR(Holder) Holders;

/* What one task uses of one GPU. A figure that is not known is negative. */
typedef struct GpuUse {
    char task[24], uuid[128];
    double figures[2];
} GpuUse;

typedef struct Running {
    Holders holders;
    VECTOR(GpuUse) gpu_uses;
} Running;

static void family(Writer *writer, const char *name, const char *help) {
    writer->name = name;
    writer->help = help;
}

/* Prometheus has an escape for a newline, but none for other control characters. Those are written
 * as text such as \x1b, whose backslash is then escaped. */
static void print_label(char opening, const char *label, const char *value) {
    _cleanup_buffer_ Buffer printable = {0};
    for (size_t length; *value; value += length) {
        length = MAX(strcspn(value, "\n"), 1);
        if (*value == '\n')
            buffer_putc(&printable, '\n');
        else
            text_append_printable(&printable, value, length);
    }
    printf("%c%s=\"", opening, label);
    for (const char *p = buffer_string(&printable); *p; p++)
        printf("%s%c", strchr("\\\"\n", *p) ? "\\" : "", *p == '\n' ? 'n' : *p);
    putchar('"');
}

/* `labels` has names and values in turn, and then NULL. */
static void sample_with(Writer *writer, const char *const *labels, double value) {
    _cleanup_free_ char *name = xasprintf("cgsched_%s", writer->name);
    if (writer->json) {
        json_t *object = json_object();
        for (; *labels; labels += 2)
            json_object_set_new(object, labels[0], json_from_text(labels[1]));
        json_stream_add(&writer->stream, json_pack("{s:s,s:o,s:o}", "name", name, "labels", object,
                                                   "value", json_from_double(value)));
        return;
    }
    if (writer->help)
        printf("# HELP %s %s\n# TYPE %s gauge\n", name, TAKE_PTR(writer->help), name);
    fputs(name, stdout);
    for (size_t i = 0; labels[i]; i += 2)
        print_label(i == 0 ? '{' : ',', labels[i], labels[i + 1] ?: "");
    printf("%s %.16g\n", *labels ? "}" : "", value);
}

/* `label` is NULL for none. */
static void sample(Writer *writer, const char *label, const char *label_value, double value) {
    sample_with(writer, (const char *const[]){label, label_value, NULL}, value);
}

static double number(const cgsched_record *record, const char *key) {
    return cgsched_record_double(record, key, cgsched_record_flag(record, key));
}

static void gauge(Writer *writer, const char *name, const char *help, const cgsched_record *record,
                  const char *key) {
    family(writer, name, help);
    sample(writer, NULL, NULL, number(record, key));
}

static void write_scheduler(Writer *writer, const cgsched_record *info,
                            const cgsched_record *counts) {
    family(writer, "build_info", "The daemon's version.");
    sample(writer, "version", cgsched_record_string(info, "version"), 1);
    gauge(writer, "start_time_seconds", "When the daemon started.", info, "started_at");
    gauge(writer, "drained", "1 while nothing new is started.", info, "drained");
    gauge(writer, "result_bytes", "The size of the stored results.", info, "result_bytes");
    family(writer, "tasks", "Tasks in each state.");
    for (State state = 0; state < STATE_COUNT; state++)
        sample(writer, "state", state_names[state], number(counts, state_names[state]));
}

static void write_pool(Writer *writer, const cgsched_record *pool) {
    static const struct {
        const char *name, *help, *array, *label, *key;
    } lists[] = {
        {"gpu_reserved_ratio", "The share of a GPU that tasks hold.", "gpus", "uuid", "used"},
        {"gpu_memory_bytes", "A GPU's memory.", "gpus", "uuid", "memory"},
        {"gpu_foreign", "1 while a GPU is in use outside cgsched.", "gpus", "uuid", "foreign"},
        {"gpu_drained", "1 while a GPU goes to no new task.", "gpus", "uuid", "drained"},
        {"gpu_load_ratio", "The part of the time that it is busy.", "gpus", "uuid", "load"},
        {"gpu_used_memory_bytes", "Its memory that is in use.", "gpus", "uuid", "memory_used"},
        {"resource_units", "The size of a counted resource.", "resources", "name", "total"},
        {"resource_reserved_units", "How much of it tasks hold.", "resources", "name", "used"},
    };
    const cgsched_record *cpus = cgsched_record_child(pool, "cpus"), *item;
    const cgsched_record *memory = cgsched_record_child(pool, "memory");
    gauge(writer, "cpus", "CPUs in the pool.", cpus, "total");
    gauge(writer, "reserved_cpus", "CPUs that tasks hold.", cpus, "used");
    gauge(writer, "memory_bytes", "Memory in the pool.", memory, "total");
    gauge(writer, "reserved_memory_bytes", "Memory that tasks hold.", memory, "used");
    family(writer, "gpu_discovery_failed", "1 while GPUs are missing from the pool.");
    sample(writer, NULL, NULL, cgsched_record_string(pool, "gpu_fault") != NULL);

    for (size_t i = 0; i < ELEMENTSOF(lists); i++) {
        family(writer, lists[i].name, lists[i].help);
        for (size_t j = 0; (item = cgsched_record_at(pool, lists[i].array, j)); j++)
            /* What is not measured has no sample, but an unknown size has always been 0. */
            if (cgsched_record_type(item, lists[i].key) != CGSCHED_ABSENT ||
                streq(lists[i].key, "memory"))
                sample(writer, lists[i].label, cgsched_record_string(item, lists[i].label),
                       number(item, lists[i].key));
    }
}

static void write_queues(Writer *writer, const cgsched_record *reply) {
    static const struct {
        const char *name, *help, *child, *key;
    } families[] = {
        {"queue_running_tasks", "A queue's tasks that have started.", "used", "running"},
        {"queue_queued_tasks", "Those that have yet to start.", NULL, "queued"},
        {"queue_reserved_gpus", "GPUs that its tasks hold.", "used", "gpus"},
        {"queue_drained", "1 while none of its tasks is started.", NULL, "drained"},
    };
    const cgsched_record *queue;
    for (size_t i = 0; i < ELEMENTSOF(families); i++) {
        const char *child = families[i].child;
        family(writer, families[i].name, families[i].help);
        for (size_t j = 0; (queue = cgsched_record_at(reply, "queues", j)); j++)
            sample(writer, "queue", cgsched_record_string(queue, "name"),
                   number(child ? cgsched_record_child(queue, child) : queue, families[i].key));
    }
}

static void write_holders(Writer *writer, const Holders *holders) {
    static const char *const families[HOLDING_COUNT][2] = {
        {"user_running_tasks", "A user's running tasks."},
        {"user_requested_cpus", "CPUs that they asked for."},
        {"user_requested_gpus", "GPUs that they asked for."},
        {"user_requested_memory_bytes", "Memory that they asked for."},
        {"user_used_memory_bytes", "Memory that they use."},
    };
    for (Holding holding = 0; holding < HOLDING_COUNT; holding++) {
        family(writer, families[holding][0], families[holding][1]);
        for (size_t i = 0; i < holders->n; i++)
            sample(writer, "user", format_user(holders->items[i].uid).text,
                   holders->items[i].holdings[holding]);
    }
}

static void write_gpu_uses(Writer *writer, const Running *running) {
    static const char *const families[][2] = {
        {"task_gpu_load_ratio", "The part of the time that a task keeps a GPU busy."},
        {"task_gpu_memory_bytes", "The memory that it uses there."},
    };
    for (size_t k = 0; k < ELEMENTSOF(families); k++) {
        family(writer, families[k][0], families[k][1]);
        for (size_t i = 0; i < running->gpu_uses.n; i++) {
            const GpuUse *use = &running->gpu_uses.items[i];
            if (use->figures[k] >= 0)
                sample_with(writer,
                            (const char *const[]){"task", use->task, "uuid", use->uuid, NULL},
                            use->figures[k]);
        }
    }
}

static void add_gpu_uses(Running *running, const cgsched_record *task) {
    const cgsched_record *card;
    for (size_t i = 0; (card = cgsched_record_at(task, "gpu_cards", i)); i++) {
        GpuUse use = {.figures = {cgsched_record_double(card, "load", -1),
                                  cgsched_record_double(card, "memory", -1)}};
        snprintf(use.task, sizeof(use.task), "%" PRIu64, task_id(task));
        snprintf(use.uuid, sizeof(use.uuid), "%s", cgsched_record_string(card, "uuid") ?: "");
        VECTOR_PUSH(&running->gpu_uses, use);
    }
}

static int add_holdings(const cgsched_record *task, void *userdata) {
    Running *running = userdata;
    Holders *holders = &running->holders;
    add_gpu_uses(running, task);
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    int64_t uid = cgsched_record_int(task, "uid", 0);
    size_t at = 0;
    while (at < holders->n && holders->items[at].uid != uid)
        at++;
    if (at == holders->n)
        VECTOR_PUSH(holders, (Holder){.uid = uid});

    double *holdings = holders->items[at].holdings;
    holdings[HOLDING_TASKS]++;
    holdings[HOLDING_CPUS] += number(limits, "cpus");
    holdings[HOLDING_GPUS] += number(limits, "gpus");
    holdings[HOLDING_MEMORY] += number(limits, "memory");
    holdings[HOLDING_MEMORY_IN_USE] += number(task, "memory");
    return 0;
}

static void running_clear(Running *running) {
    free(running->holders.items);
    free(running->gpu_uses.items);
}

static int run_metrics(Invocation *invocation) {
    cgsched_client *client = invocation->client;
    _cleanup_record_ cgsched_record *info = NULL, *counts = NULL, *pool = NULL, *queues = NULL;
    _cleanup_options_ cgsched_options *running = xoptions(NULL);
    _cleanup_(running_clear) Running tasks = {0};
    cgsched_options_set(running, "state", "running");
    cgsched_options_set_strings(running, "fields",
                                (char *[]){"id", "uid", "limits", "memory", "gpu_cards", NULL});

    int r = cgsched_info(client, &info);
    if (r < 0 || (r = cgsched_count(client, NULL, &counts)) < 0 ||
        (r = cgsched_resources(client, &pool)) < 0 ||
        (r = cgsched_list_each(client, running, add_holdings, &tasks)) < 0)
        return client_error(client, r);
    /* A daemon of an older release has no queues. */
    if (cgsched_record_int(info, "revision", 0) >= DAEMON_REVISION &&
        (r = cgsched_queues(client, &queues)) < 0)
        return client_error(client, r);

    Writer writer = {.json = invocation->json};
    write_scheduler(&writer, info, counts);
    write_pool(&writer, pool);
    write_queues(&writer, queues);
    write_holders(&writer, &tasks.holders);
    write_gpu_uses(&writer, &tasks);
    if (writer.json)
        json_stream_end(&writer.stream);
    return EXIT_SUCCESS;
}

COMMAND(metrics) = {
    .name = "metrics",
    .section = SECTION_WATCH,
    .summary = "Print the queue and the pool for Prometheus",
    .examples = {{"cgsched metrics > cgsched.new && mv cgsched.new cgsched.prom",
                  "for the node exporter's textfile collector"}},
    .other_names = {"stats"},
    .run = run_metrics,
};
