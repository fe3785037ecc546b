/* `cgsched queues`: shows the queues, with their rules and their load. */
#include "cli/args/command.h"
#include "cli/output/amounts.h"
#include "cli/output/facts.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

static void add_duration(Table *table, const cgsched_record *queue, const char *key) {
    double seconds = cgsched_record_double(queue, key, 0);
    table_add(table, COLOUR_NONE,
              seconds > 0 ? format_duration((usec_t)(seconds * USEC_PER_SEC + 0.5)).text : NULL);
}

static void add_note(Table *table, const cgsched_record *queue) {
    _cleanup_buffer_ Buffer note = {0};
    const char *mode = cgsched_record_string(queue, "preemptible");
    const char *reason = cgsched_record_string(queue, "drain_reason");
    if (!cgsched_record_flag(queue, "defined"))
        list_item(&note, "no longer in the settings");
    else if (!cgsched_record_flag(queue, "allowed"))
        list_item(&note, "not open to you");
    if (mode && !streq(mode, "no"))
        list_item(&note, "preemptible (%s)", mode);
    if (reason)
        list_item(&note, "drained%s%s", *reason ? ": " : "", reason);
    table_add(table, COLOUR_DIM, note.data);
}

static void print_queues(const cgsched_record *reply) {
    static const Column columns[] = {
        {.title = "QUEUE"},
        {.title = "PRIORITY", .right = true},
        {.title = "RUNNING", .right = true},
        {.title = "QUEUED", .right = true},
        {.title = "DEFAULT TIME", .right = true, .optional = true},
        {.title = "MAX TIME", .right = true, .optional = true},
        {.title = "MAX MEM", .right = true, .optional = true},
        {.title = "CAP", .shrinks = true, .optional = true},
        {.title = "NOTE", .shrinks = true, .optional = true},
    };
    _cleanup_table_ Table table = TABLE_OF(columns);
    const cgsched_record *queue;
    for (size_t i = 0; (queue = cgsched_record_at(reply, "queues", i)); i++) {
        uint64_t memory = (uint64_t)cgsched_record_int(queue, "max_memory", 0);
        table_add(&table, COLOUR_NONE, cgsched_record_string(queue, "name"));
        table_addf(&table, COLOUR_NONE, "%" PRId64, cgsched_record_int(queue, "priority", 0));
        table_addf(&table, COLOUR_NONE, "%" PRId64,
                   cgsched_record_int(cgsched_record_child(queue, "used"), "running", 0));
        table_addf(&table, COLOUR_NONE, "%" PRId64, cgsched_record_int(queue, "queued", 0));
        add_duration(&table, queue, "default_time");
        add_duration(&table, queue, "max_time");
        table_add(&table, COLOUR_NONE, memory > 0 ? format_size(memory).text : NULL);
        table_add_amounts(&table, cgsched_record_child(queue, "cap"));
        add_note(&table, queue);
    }
}

static int run_queues(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_queues(invocation->client, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    if (invocation->json)
        json_print_array(reply, "queues");
    else
        print_queues(reply);
    return EXIT_SUCCESS;
}

COMMAND(queues) = {
    .name = "queues",
    .section = SECTION_WATCH,
    .summary = "Show the queues, with their limits and load",
    .examples = {{"cgsched queues", NULL}},
    .other_names = {"partitions", "group"},
    .run = run_queues,
};
