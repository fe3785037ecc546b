/* `cgsched resources`: shows the pool of CPUs, memory, GPUs and counted resources. */
#include <pwd.h>

#include "cli/args/command.h"
#include "cli/output/facts.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "cli/output/table.h"

static void add_row(Table *table, const char *name, const cgsched_record *pool, bool in_bytes,
                    const char *note) {
    double scale = in_bytes ? 1 : MILLI;
    uint64_t total = (uint64_t)(cgsched_record_double(pool, "total", 0) * scale + 0.5);
    uint64_t used = (uint64_t)(cgsched_record_double(pool, "used", 0) * scale + 0.5);
    bool is_out = cgsched_record_flag(pool, "foreign") || cgsched_record_flag(pool, "drained");
    uint64_t amounts[] = {total, used, is_out ? 0 : saturating_sub(total, used)};

    table_add(table, COLOUR_NONE, name);
    for (size_t i = 0; i < ELEMENTSOF(amounts); i++)
        table_add(table, COLOUR_NONE, (in_bytes ? format_size : format_milli)(amounts[i]).text);
    table_add(table, COLOUR_DIM, note);
}

/* Names the process that has most of its memory. */
static void describe_outside(const cgsched_record *gpu, Buffer *note) {
    const cgsched_record *process = cgsched_record_at(gpu, "outside", 0);
    size_t count = cgsched_record_count(gpu, "outside");
    list_item(note, "in use outside cgsched");
    if (!process)
        return;
    const char *name = cgsched_record_string(process, "name");
    const char *user = cgsched_record_string(process, "user");
    uid_t uid = (uid_t)cgsched_record_int(process, "uid", 0);
    const struct passwd *account = name && !user ? getpwuid(uid) : NULL;
    buffer_printf(note, " by %s (pid %" PRId64, name ?: "a process that cannot be seen",
                  cgsched_record_int(process, "pid", 0));
    if (user || account)
        buffer_printf(note, ", user %s", user ?: account->pw_name);
    else if (name)
        buffer_printf(note, ", uid %u", uid);
    buffer_putc(note, ')');
    if (count > 1)
        buffer_printf(note, " and %zu more", count - 1);
}

static void add_gpu(Table *table, size_t index, const cgsched_record *gpu) {
    _cleanup_free_ char *name = xasprintf("gpu %zu", index);
    _cleanup_buffer_ Buffer note = {0};
    int64_t memory = cgsched_record_int(gpu, "memory", 0);
    const char *reason = cgsched_record_string(gpu, "drain_reason");
    if (reason)
        list_item(&note, "drained%s%s", *reason ? ": " : "", reason);
    if (cgsched_record_flag(gpu, "foreign"))
        describe_outside(gpu, &note);
    if (cgsched_record_flag(gpu, "exclusive"))
        list_item(&note, "exclusive mode");
    if (cgsched_record_string(gpu, "name"))
        list_item(&note, "%s", cgsched_record_string(gpu, "name"));
    int64_t used = cgsched_record_int(gpu, "memory_used", -1);
    double load = cgsched_record_double(gpu, "load", -1);
    if (memory > 0 && used >= 0)
        list_item(&note, "%s of %s in use", format_size((uint64_t)used).text,
                  format_size((uint64_t)memory).text);
    else if (memory > 0)
        list_item(&note, "%s", format_size((uint64_t)memory).text);
    if (load >= 0)
        list_item(&note, "%.0f%% busy", 100 * load);
    if (cgsched_record_string(gpu, "uuid"))
        list_item(&note, "%s", cgsched_record_string(gpu, "uuid"));
    add_row(table, name, gpu, false, note.data);
}

static void print_resources(const cgsched_record *reply) {
    static const Column columns[] = {
        {.title = "RESOURCE"},
        {.title = "TOTAL", .right = true},
        {.title = "USED", .right = true},
        {.title = "FREE", .right = true},
        {.title = "NOTE", .shrinks = true, .optional = true},
    };
    _cleanup_table_ Table table = TABLE_OF(columns);
    const cgsched_record *item;
    add_row(&table, "cpus", cgsched_record_child(reply, "cpus"), false, NULL);
    add_row(&table, "memory", cgsched_record_child(reply, "memory"), true, NULL);
    for (size_t i = 0; (item = cgsched_record_at(reply, "gpus", i)); i++)
        add_gpu(&table, i, item);
    for (size_t i = 0; (item = cgsched_record_at(reply, "resources", i)); i++)
        add_row(&table, cgsched_record_string(item, "name"), item, false, NULL);
}

static int run_resources(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_resources(invocation->client, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    if (invocation->json) {
        json_t *object = json_from_record(reply);
        json_object_update_missing_new(
            object, json_pack("{s:[],s:[],s:[]}", "gpus", "resources", "bookings"));
        json_print(object);
        return EXIT_SUCCESS;
    }
    print_resources(reply);
    if (cgsched_record_string(reply, "gpu_fault"))
        message("GPUs are missing: %s\n%s", cgsched_record_string(reply, "gpu_fault"),
                cgsched_record_string(reply, "gpu_fix") ?: "");
    if (cgsched_record_count(reply, "bookings") > 0)
        message("there are bookings; see them with 'cgsched reserve'");
    return EXIT_SUCCESS;
}

COMMAND(resources) = {
    .name = "resources",
    .section = SECTION_WATCH,
    .summary = "Show the pool: total, reserved and free",
    .examples = {{"cgsched resources --json | jq .cpus.used", NULL}},
    .run = run_resources,
};
