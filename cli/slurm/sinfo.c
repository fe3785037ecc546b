/* `sinfo`: shows the queues as partitions, and this machine as their node. */
#include "base/text.h"
#include "cli/slurm/partition-fields.h"
#include "cli/slurm/values.h"
#include "protocol/dict.h"

static const SlurmOption sinfo_options[] = {
    SLURM_OPTION("partition", 'p', "LIST", "only these partitions", .variable = "PARTITION"),
    SLURM_OPTION("nodes", 'n', "LIST", "only these nodes"),
    SLURM_OPTION("states", 't', "LIST", "only nodes in these states"),
    SLURM_OPTION("Node", 'N', NULL, "a row for each node"),
    SLURM_OPTION("long", 'l', NULL, "more fields"),
    SLURM_OPTION("summarize", 's', NULL, "count the nodes by state"),
    SLURM_OPTION("list-reasons", 'R', NULL, "why the node is drained"),
    SLURM_OPTION("format", 'o', "FORMAT", "the fields, as in '%P %c %m'", .variable = "FORMAT"),
    SLURM_OPTION("Format", 'O', "LIST", "the fields by name, as in Partition,CPUs:6"),
    SLURM_OPTION("noheader", 'h', NULL, "print no titles"),
    SLURM_IGNORED("clusters", 'M', "LIST"),
    SLURM_IGNORED("all", 'a', NULL),
    SLURM_IGNORED("exact", 'e', NULL),
    SLURM_IGNORED("federation", 0, NULL),
    SLURM_IGNORED("hide", 0, NULL),
    SLURM_IGNORED("local", 0, NULL),
    SLURM_IGNORED("noconvert", 0, NULL),
    SLURM_IGNORED("responding", 'r', NULL),
    SLURM_IGNORED("sort", 'S', "LIST"),
    SLURM_IGNORED("verbose", 'v', NULL),
    SLURM_REFUSED("json", 0, "[PARSER]", "there is 'cgsched resources --json'"),
    {0},
};

static char *default_format(const SlurmCall *call, const Machine *machine) {
    int node = MAX((int)strlen(machine_node_name()), (int)strlen("NODELIST")),
        partition = (int)strlen("PARTITION");
    const cgsched_record *queue;
    for (size_t i = 0; (queue = cgsched_record_at(machine->queues, "queues", i)); i++)
        partition = MAX(partition, (int)strlen(cgsched_record_string(queue, "name") ?: ""));

    bool is_long = slurm_given(call, "long");
    if (slurm_given(call, "list-reasons"))
        return xstrdup("%20E %9u %19H %N");
    if (slurm_given(call, "Node"))
        return xasprintf("%%%dN  %%.6D %%.%dP %s", node, partition,
                         is_long ? "%.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%6t");
    return xasprintf("%%%dP %%.5a %%.10l %s %%N", partition,
                     slurm_given(call, "summarize") ? "%.16F"
                     : is_long                      ? "%.10s %.4r %.8h %.10g %.6D %.11T"
                                                    : "%.6D %.6t");
}

/* Gives a mask of NodeStates. As in Slurm, the start of a name is enough, and the first that fits
 * counts. */
static int parse_state(const char *text, unsigned *ret, Error *error) {
    static const struct {
        const char *name;
        unsigned states;
    } known[] = {
        {"down", 0},
        {"idle", 1U << NODE_IDLE},
        {"allocated", 1U << NODE_ALLOCATED},
        {"mixed", 1U << NODE_MIXED},
        {"drain", 1U << NODE_DRAINING | 1U << NODE_DRAINED},
        {"drained", 1U << NODE_DRAINED},
        {"draining", 1U << NODE_DRAINING},
        {"drng", 1U << NODE_DRAINING},
    };
    /* Slurm's other states, which this node is never in. */
    static const char others[] =
        "cloud completing fail future futr maint no_respond npc perfctrs planned plnd power_down "
        "powered_down powering_down powering_up reboot^ reserved resv unknown";
    *ret = strcasecmp(text, "all") == 0 ? ~0U : 0;
    if (*ret)
        return 0;
    for (size_t i = 0; i < ELEMENTSOF(known); i++)
        if (strncasecmp(known[i].name, text, strlen(text)) == 0) {
            *ret = known[i].states;
            return 0;
        }
    ITEM_FOREACH (name, others, " ")
        if (strncasecmp(name, text, strlen(text)) == 0)
            return 0;
    return error_set(
        error, ERROR_INVALID,
        "Bad state string: '%s'\nthis node can be idle, mixed, allocated, draining or drained",
        text);
}

/* Returns 1 if the node is in one of the states of --states, or in all if "&" joins them. */
static int has_wanted_state(const SlurmCall *call, const Machine *machine, Error *error) {
    const char *text = slurm_value(call, "states") ?: "all";
    unsigned any = 0, all = ~0U, states;
    ITEM_FOREACH (name, text, ",&") {
        int r = parse_state(name, &states, error);
        if (r < 0)
            return r;
        any |= states;
        all &= states;
    }
    return (int)((strchr(text, '&') ? all : any) >> machine_state(machine) & 1);
}

/* An unknown partition stands for the default queue, as jobs that name it go there. */
static bool is_named(const Partition *partition, const char *names) {
    const char *own = cgsched_record_string(partition->queue, "name");
    ITEM_FOREACH (name, names, ",")
        if (streq_or_null(own, machine_find_queue(partition->machine->queues, name)
                                   ? name
                                   : DEFAULT_PARTITION))
            return true;
    return false;
}

static bool is_wanted(const SlurmCall *call, const Partition *partition) {
    const char *names = slurm_value(call, "partition"), *nodes = slurm_value(call, "nodes");
    return cgsched_record_flag(partition->queue, "defined") &&
           (!names || is_named(partition, names)) &&
           (!nodes || slurm_list_has(nodes, machine_node_name())) &&
           (!slurm_given(call, "list-reasons") ||
            machine_state(partition->machine) >= NODE_DRAINING);
}

static int run_sinfo(SlurmCall *call, Error *error) {
    _cleanup_(machine_clear) Machine machine = {0};
    _cleanup_format_ Format format = {0};
    int r = machine_load(&machine, call, error);
    if (r < 0)
        return r;
    const int has_state = has_wanted_state(call, &machine, error);
    if (has_state < 0)
        return has_state;
    _cleanup_free_ char *standard = default_format(call, &machine);
    const char *names = slurm_value(call, "Format");
    r = names ? format_parse_names(&format, partition_fields, names, error)
              : format_parse_letters(&format, partition_fields,
                                     slurm_value(call, "format") ?: standard, error);
    if (r < 0)
        return r;

    if (!slurm_given(call, "noheader")) {
        if (slurm_given(call, "long"))
            fputs(ctime(&(time_t){time(NULL)}), stdout);
        format_print_header(&format);
    }
    /* Slurm merges the rows that its fields do not tell apart. */
    _cleanup_buffer_ Buffer printed = {0};
    Partition partition = {.machine = &machine};
    for (size_t i = 0; (partition.queue = cgsched_record_at(machine.queues, "queues", i)); i++) {
        _cleanup_buffer_ Buffer line = {0};
        format_append(&format, &partition, &line);
        bool is_new = has_state && is_wanted(call, &partition);
        STRING_LIST_FOREACH (earlier, string_list_of(&printed))
            is_new &= slurm_given(call, "Node") || !streq(earlier, buffer_string(&line));
        if (!is_new)
            continue;
        string_list_add(&printed, buffer_string(&line));
        puts(buffer_string(&line));
    }
    return EXIT_SUCCESS;
}

static const SlurmCommand sinfo_command = {
    .name = "sinfo",
    .options = {sinfo_options},
    .variable_prefix = "SINFO_",
    .run = run_sinfo,
};

COMMAND(sinfo) = {
    .name = "sinfo",
    .section = SECTION_SLURM,
    .summary = "Show the queues as partitions, and this machine as their node",
    .examples = {{"cgsched sinfo -o '%P %c %m %G'", NULL}},
    .slurm = &sinfo_command,
};
