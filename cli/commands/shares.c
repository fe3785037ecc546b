/* `cgsched shares`: shows each user's fair share and caps, in the order of their turns. */
#include "cli/args/command.h"
#include "cli/output/amounts.h"
#include "cli/output/facts.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

static void print_users(const cgsched_record *reply) {
    static const Column columns[] = {
        {.title = "USER"},
        {.title = "WEIGHT", .right = true},
        {.title = "NOW", .right = true},
        {.title = "PAST", .right = true},
        {.title = "HOLDS", .shrinks = true},
        {.title = "CAP", .shrinks = true, .optional = true},
        {.title = "GROUPS", .shrinks = true, .optional = true},
    };
    _cleanup_table_ Table table = TABLE_OF(columns);
    const cgsched_record *user;
    for (size_t i = 0; (user = cgsched_record_at(reply, "users", i)); i++) {
        _cleanup_buffer_ Buffer groups = {0};
        format_value(user, "groups", 0, &groups);
        table_add(&table, COLOUR_NONE, format_user(cgsched_record_int(user, "uid", 0)).text);
        table_addf(&table, COLOUR_NONE, "%g", cgsched_record_double(user, "weight", 1));
        table_addf(&table, COLOUR_NONE, "%.0f%%", 100 * cgsched_record_double(user, "share", 0));
        table_addf(&table, COLOUR_NONE, "%.3f%%",
                   100 * cgsched_record_double(user, "past_share", 0));
        table_add_amounts(&table, cgsched_record_child(user, "used"));
        table_add_amounts(&table, cgsched_record_child(user, "cap"));
        table_add(&table, COLOUR_DIM, groups.data);
    }
}

static void print_groups(const cgsched_record *reply) {
    static const Column columns[] = {
        {.title = "GROUP"},
        {.title = "HOLDS", .shrinks = true},
        {.title = "CAP", .shrinks = true, .optional = true},
    };
    _cleanup_table_ Table table = TABLE_OF(columns);
    const cgsched_record *group;
    for (size_t i = 0; (group = cgsched_record_at(reply, "groups", i)); i++) {
        if (i == 0 && cgsched_record_count(reply, "users") > 0)
            putchar('\n');
        table_add(&table, COLOUR_NONE, cgsched_record_string(group, "name"));
        table_add_amounts(&table, cgsched_record_child(group, "used"));
        table_add_amounts(&table, cgsched_record_child(group, "cap"));
    }
}

static int run_shares(Invocation *invocation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = cgsched_shares(invocation->client, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    if (invocation->json) {
        json_t *object = json_from_record(reply);
        json_object_update_missing_new(object, json_pack("{s:[],s:[]}", "users", "groups"));
        json_print(object);
        return EXIT_SUCCESS;
    }
    if (cgsched_record_count(reply, "users") == 0)
        message("nobody has tasks, or past use that counts");
    print_users(reply);
    print_groups(reply);
    return EXIT_SUCCESS;
}

COMMAND(shares) = {
    .name = "shares",
    .section = SECTION_WATCH,
    .summary = "Show whose turn is next, and each user's caps",
    .description =
        "NOW is the largest part that a user holds of the CPUs, memory or GPUs, and PAST "
        "its average over time. Whoever has the lowest sum for their weight goes first.",
    .examples = {{"cgsched shares", NULL}},
    .other_names = {"sshare", "fairshare"},
    .run = run_shares,
};
