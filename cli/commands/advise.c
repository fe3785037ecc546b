/* `cgsched advise`: compares what tasks asked for with what they used. The work is done in
 * cli/advise/. */
#include "cli/advise/advise.h"
#include "cli/args/flags.h"
#include "cli/output/message.h"

#define LATEST_TASKS 1000
#define LATEST_GROUPS 10

static double pool_total(const cgsched_record *pool, const char *key) {
    return cgsched_record_double(cgsched_record_child(pool, key), "total", 0);
}

static double largest_gpu(const cgsched_record *pool) {
    const cgsched_record *gpu;
    double largest = 0;
    for (size_t i = 0; (gpu = cgsched_record_at(pool, "gpus", i)); i++)
        largest = MAX(largest, cgsched_record_double(gpu, "memory", 0));
    return largest;
}

static int run_advise(Invocation *invocation) {
    _cleanup_(evidence_list_clear) EvidenceList list = {0};
    _cleanup_record_ cgsched_record *resources = NULL;
    bool is_selected = invocation_has_selection(invocation);
    int r = evidence_gather(invocation->client, invocation->request,
                            is_selected ? UINT64_MAX : LATEST_TASKS, &list);
    if (r < 0 || (r = cgsched_resources(invocation->client, &resources)) < 0)
        return client_error(invocation->client, r);

    const Needs pool = {pool_total(resources, "cpus"), pool_total(resources, "memory"), 0,
                        largest_gpu(resources)};
    if (invocation->json) {
        advice_print_json(&list, pool);
        return EXIT_SUCCESS;
    }

    size_t n_hidden = is_selected ? 0 : saturating_sub(list.n, LATEST_GROUPS);
    if (list.n == 0)
        message("%s has run a command, so there is nothing to go by",
                is_selected ? "none of those tasks" : "no task");
    else
        advice_print(&(EvidenceList){.items = list.items + n_hidden, .n = list.n - n_hidden}, pool);
    if (n_hidden > 0)
        printf("\nthese are the latest %d; for all: cgsched advise --all\n", LATEST_GROUPS);
    return EXIT_SUCCESS;
}

COMMAND(advise) = {
    .name = "advise",
    .section = SECTION_WATCH,
    .summary = "Compare what tasks asked for with what they used, and suggest flags",
    .description = "The tasks of a sweep are judged together, as are runs of the same name or "
                   "command, by the most that any of them used. Page cache that could be dropped "
                   "is not counted as needed. Without IDS or a filter it reads your latest tasks.",
    .usage = "[IDS]",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .groups = {&selection_flags},
    .examples = {{"cgsched advise last", NULL},
                 {"cgsched advise --name 'align*' --since 7d", NULL},
                 {"cgsched advise --json 7 | jq -r '.[0].flags'", NULL}},
    .other_names = {"seff", "advice", "efficiency"},
    .run = run_advise,
};
