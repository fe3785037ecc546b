/* `cgsched actor start`, `stop`, `reset` and `list`. */
#include "cli/args/flags.h"
#include "cli/args/task-request.h"
#include "cli/commands/steering.h"
#include "cli/commands/submitting.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "cli/output/table.h"

static int add_name(Invocation *invocation) {
    Error error;
    if (set_checked(invocation->request, "actor", invocation->operands[0], &error) < 0)
        return usage_error("the actor's name: %s", error.message);
    return EXIT_SUCCESS;
}

static int run_start(Invocation *invocation) {
    int code = add_name(invocation) ?: request_add_program(invocation, 1);
    if (code == 0 && flag_given(invocation, "dry-run"))
        return dry_run(invocation, cgsched_actor_start, 1, NULL);
    return code ?: submit_and_print(invocation, cgsched_actor_start);
}

static const FlagGroup actor_flags = {
    .title = "The actor",
    .flags =
        (const Flag[]){
            VALUED("replicas", 0, "N", KIND_TEXT, "up to N workers share the calls (default 1)"),
            VALUED("min-replicas", 0, "N", KIND_TEXT, "keep at least N of them running"),
            VALUED("idle", 0, "T", KIND_TEXT, "stop a worker that has had no call for this long"),
            VALUED("restarts", 0, "N", KIND_TEXT, "give up on a worker that keeps crashing"),
            VALUED("protocol", 0, "NAME", KIND_CHOICE, "lines (the default), json, binary or task",
                   .choices = (const char *const[]){"lines", "json", "binary", "task", NULL}),
            SWITCH("pool", 0, "start workers as calls come, and give each call its own limits"),
            VALUED("on", 0, "WHERE", KIND_TEXT, NULL),
            {0},
        },
};

COMMAND(actor_start) = {
    .name = "actor start",
    .section = SECTION_RESULTS,
    .summary = "Start a warm worker, or a pool of them",
    .description = "Any program that answers each line on stdin with a line on stdout will do. It "
                   "holds its CPUs, memory and GPUs for life. The workers' ids are printed.",
    .usage = "NAME [--] CMD [ARG...]",
    .operands = KIND_PROGRAM,
    .min_operands = 2,
    .max_operands = MANY,
    .groups = {&actor_flags, &limit_flags, &label_flags, &policy_flags, &process_flags,
               &dependency_flags},
    .refused_flags = {"output", "retries", "stdin", "every"},
    .examples = {{"cgsched actor start calc -- bc -l", NULL},
                 {"cgsched actor start model --gpus 1 --replicas 4 --idle 10m -- python3 serve.py",
                  NULL}},
    .run = run_start,
};

static int run_stop(Invocation *invocation) {
    return add_name(invocation) ?: cancel_and_print(invocation, cgsched_actor_stop);
}

COMMAND(actor_stop) = {
    .name = "actor stop",
    .section = SECTION_RESULTS,
    .summary = "End an actor, and cancel its calls",
    .usage = "NAME",
    .operands = KIND_ACTOR,
    .min_operands = 1,
    .max_operands = 1,
    .examples = {{"cgsched actor stop model", NULL}},
    .run = run_stop,
};

static int run_reset(Invocation *invocation) {
    return add_name(invocation) ?: cancel_and_print(invocation, cgsched_actor_reset);
}

static const FlagGroup reset_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("worker", 0, "K", KIND_TEXT, "only this worker, counted from 0"),
            {0},
        },
};

COMMAND(actor_reset) = {
    .name = "actor reset",
    .section = SECTION_RESULTS,
    .summary = "Replace an actor's workers with fresh ones",
    .description = "Their state is lost; queued calls are unharmed.",
    .usage = "NAME",
    .operands = KIND_ACTOR,
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&reset_flags},
    .examples = {{"cgsched actor reset --worker 2 model", NULL}},
    .run = run_reset,
};

static void add_keys(Table *table, const cgsched_record *record, const char *const *keys) {
    for (; *keys; keys++) {
        _cleanup_buffer_ Buffer text = {0};
        format_value(record, *keys, 0, &text);
        table_add(table, streq(*keys, "state") ? state_colour(task_state(record)) : COLOUR_NONE,
                  text.data);
    }
}

static void print_actors(const cgsched_record *reply) {
    static const Column columns[] = {
        {.title = "ACTOR", .shrinks = true},
        {.title = "USER", .optional = true},
        {.title = "PROTOCOL"},
        {.title = "QUEUED", .right = true},
        {.title = "WORKER", .right = true},
        {.title = "ID", .right = true},
        {.title = "STATE"},
        {.title = "PID", .right = true},
        {.title = "CALL", .right = true, .optional = true},
    };
    _cleanup_table_ Table table = TABLE_OF(columns);
    const cgsched_record *actor;
    for (size_t i = 0; (actor = cgsched_record_at(reply, "actors", i)); i++) {
        int64_t uid = cgsched_record_int(actor, "uid", geteuid());
        for (size_t k = 0; k < MAX(cgsched_record_count(actor, "workers"), 1); k++) {
            table_add(&table, COLOUR_NONE, cgsched_record_string(actor, "name"));
            table_add(&table, COLOUR_NONE, uid == geteuid() ? NULL : format_user(uid).text);
            add_keys(&table, k == 0 ? actor : NULL, (const char *[]){"protocol", "queued", NULL});
            add_keys(&table, cgsched_record_at(actor, "workers", k),
                     (const char *[]){"worker", "id", "state", "pid", "call", NULL});
        }
    }
}

static int run_list(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_actor_list(invocation->client, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    if (!invocation->json)
        print_actors(reply);
    else if (cgsched_record_count(reply, "actors") == 0)
        json_print(json_array());
    else
        json_print(json_from_key(reply, "actors"));
    return EXIT_SUCCESS;
}

COMMAND(actor_list) = {
    .name = "actor list",
    .section = SECTION_RESULTS,
    .summary = "Show the actors and their workers",
    .examples = {{"cgsched actor list", NULL}},
    .other_names = {"actors"},
    .run = run_list,
};
