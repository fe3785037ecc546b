/* `sacctmgr list`, as far as clients probe it. There is no database of accounts: any name is taken,
 * and those that are listed are the ones that the user is known to give. */
#include "cli/output/format.h"
#include "cli/slurm/job-filter.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/scontrol.h"
#include "cli/slurm/values.h"
#include "protocol/dict.h"

#define RECENT_SECONDS (24L * 3600)

static const SlurmOption sacctmgr_options[] = {
    SLURM_OPTION("noheader", 'n', NULL, "print no titles"),
    SLURM_OPTION("parsable", 'p', NULL, "end each value with a |"),
    SLURM_OPTION("parsable2", 'P', NULL, "part the values with a |"),
    SLURM_OPTION("help", 'h', NULL, NULL),
    SLURM_IGNORED("associations", 's', NULL),
    SLURM_IGNORED("immediate", 'i', NULL),
    SLURM_IGNORED("quiet", 'Q', NULL),
    SLURM_IGNORED("readonly", 'r', NULL),
    {0},
};

typedef struct Association {
    const char *user, *account;
} Association;

static void print_user(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, ((const Association *)row)->user);
}

static void print_account(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, ((const Association *)row)->account);
}

static const Field association_fields[] = {
    {.name = "Account", .width = 10, .print = print_account},
    {.name = "Cluster", .width = 10, .if_empty = CLUSTER_NAME},
    {.name = "DefaultAccount", .title = "Def Acct", .width = 10},
    {.name = "GrpTRES", .width = 13},
    {.name = "MaxJobs", .width = 7},
    {.name = "MaxSubmit", .width = 9},
    {.name = "MaxTRES", .width = 13},
    {.name = "MaxWall", .width = 11},
    {.name = "Name", .width = 10, .if_empty = "normal"},
    {.name = "Partition", .width = 10},
    {.name = "QOS", .width = 20, .if_empty = "normal"},
    {.name = "User", .width = 10, .print = print_user},
    {0},
};

static void add_account(Buffer *accounts, const char *name) {
    if (name && *name && !slurm_list_has(buffer_string(accounts), name))
        buffer_printf(accounts, "%s,", name);
}

/* Appends, each with a comma, the accounts of Slurm's variables and of the caller's recent jobs. */
static int find_accounts(const SlurmCall *call, Buffer *accounts, Error *error) {
    _cleanup_(job_filter_clear) JobFilter filter = {.states = JOB_STATES_ALL};
    _cleanup_job_list_ JobList list = {0};
    ids_add(&filter.uids, geteuid());
    add_account(accounts, getenv("SBATCH_ACCOUNT"));
    add_account(accounts, getenv("SLURM_ACCOUNT"));
    int r = job_filter_load(&filter, call, time(NULL) - RECENT_SECONDS, NULL, &list, error);
    for (size_t i = 0; i < list.jobs.n; i++)
        add_account(accounts, job_tag(&list.jobs.items[i], "account"));
    return r;
}

static int run_sacctmgr(SlurmCall *call, Error *error) {
    static const struct {
        const char *name, *fields;
        bool has_accounts;
    } entities[] = {{"users", "User,Account", true},
                    {"accounts", "Account", true},
                    {"associations", "Cluster,Account,User,Partition,QOS", true},
                    {"clusters", "Cluster", false},
                    {"qos", "Name", false}};
    char **words = call->operands;
    bool is_listing = words[0] && words[1] &&
                      (is_keyword(words[0], "list", 1) || is_keyword(words[0], "show", 3));
    size_t kind = 0;
    while (is_listing && kind < ELEMENTSOF(entities) &&
           !is_keyword(words[1], entities[kind].name, 3))
        kind++;
    if (!is_listing || kind == ELEMENTSOF(entities))
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "there is no database of accounts, so this can only list user, account, "
                         "association, cluster or qos");

    const char *fields = entities[kind].fields;
    for (words += 2; *words; words++)
        if (strncasecmp(*words, "format=", strlen("format=")) == 0)
            fields = *words + strlen("format=");
    _cleanup_format_ Format format = {0};
    _cleanup_buffer_ Buffer accounts = {0};
    bool is_parsable = slurm_given(call, "parsable") || slurm_given(call, "parsable2");
    int r = format_parse_list(&format, association_fields, fields, is_parsable ? "|" : NULL,
                              !slurm_given(call, "parsable2"), error);
    if (r < 0 || (entities[kind].has_accounts && (r = find_accounts(call, &accounts, error)) < 0))
        return r;

    const Formatted user = format_user(geteuid());
    if (!slurm_given(call, "noheader"))
        format_print_header(&format);
    if (!entities[kind].has_accounts)
        format_print(&format, &(Association){"", ""});
    ITEM_FOREACH (account, buffer_string(&accounts), ",")
        format_print(&format, &(Association){user.text, account});
    return EXIT_SUCCESS;
}

static const SlurmCommand sacctmgr_command = {
    .name = "sacctmgr",
    .usage = "list user|account|association|cluster|qos [format=LIST]",
    .options = {sacctmgr_options},
    .run = run_sacctmgr,
};

COMMAND(sacctmgr) = {
    .name = "sacctmgr",
    .section = SECTION_SLURM,
    .summary = "List the accounts that you use, for tools that check them",
    .usage = "{list|show} ENTITY",
    .examples = {{"cgsched sacctmgr list user format=account", NULL}},
    .slurm = &sacctmgr_command,
};
