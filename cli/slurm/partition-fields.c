#include "cli/slurm/partition-fields.h"

#include <sys/sysinfo.h>

#include "cli/slurm/values.h"

static const Machine *machine_of(const void *row) {
    return ((const Partition *)row)->machine;
}

static const cgsched_record *queue_of(const void *row) {
    return ((const Partition *)row)->queue;
}

static bool is_default(const void *row) {
    return streq_or_null(cgsched_record_string(queue_of(row), "name"), DEFAULT_PARTITION);
}

static void print_name(const void *row, const char *default_mark, Buffer *out) {
    buffer_printf(out, "%s%s", cgsched_record_string(queue_of(row), "name"),
                  default_mark && is_default(row) ? default_mark : "");
}

static void print_is_default(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, is_default(row) ? "YES" : "NO");
}

static void print_all_names(const void *row, _unused_ const char *argument, Buffer *out) {
    const cgsched_record *queue;
    for (size_t i = 0; (queue = cgsched_record_at(machine_of(row)->queues, "queues", i)); i++)
        if (cgsched_record_flag(queue, "defined"))
            buffer_printf(out, "%s%s", out->size > 0 ? "," : "",
                          cgsched_record_string(queue, "name"));
}

/* A drained queue takes jobs and starts none, which Slurm calls down. */
static void print_availability(const void *row, const char *in_capitals, Buffer *out) {
    bool is_down = cgsched_record_flag(queue_of(row), "drained");
    buffer_puts(out, in_capitals ? (is_down ? "DOWN" : "UP") : is_down ? "down" : "up");
}

static void print_time(const void *row, const char *key, Buffer *out) {
    uint64_t seconds = whole_units(cgsched_record_double(queue_of(row), key, 0));
    buffer_puts(out, seconds > 0 ? slurm_format_short_time(seconds).text : "");
}

static void print_full_time(const void *row, const char *key, Buffer *out) {
    uint64_t seconds = whole_units(cgsched_record_double(queue_of(row), key, 0));
    buffer_puts(out, seconds > 0 ? slurm_format_time(seconds).text : "");
}

static void print_max_memory(const void *row, _unused_ const char *argument, Buffer *out) {
    uint64_t bytes = (uint64_t)cgsched_record_int(queue_of(row), "max_memory", 0);
    if (bytes > 0)
        buffer_printf(out, "%" PRIu64, bytes / MIB);
}

static void print_priority(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_printf(out, "%" PRId64, cgsched_record_int(queue_of(row), "priority", 0));
}

/* The argument is the column of the table below. */
static void print_state(const void *row, const char *form, Buffer *out) {
    static const char *const names[][3] = {
        [NODE_IDLE] = {"idle", "idle", "IDLE"},
        [NODE_MIXED] = {"mix", "mixed", "MIXED"},
        [NODE_ALLOCATED] = {"alloc", "allocated", "ALLOCATED"},
        [NODE_DRAINING] = {"drng", "draining", "MIXED+DRAIN"},
        [NODE_DRAINED] = {"drain", "drained", "IDLE+DRAIN"},
    };
    buffer_puts(out, names[machine_state(machine_of(row))][*form - '0']);
}

static void print_reason(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, cgsched_record_string(machine_of(row)->info, "drain_reason") ?: "");
}

/* As allocated/idle, and with an argument also /other/total. */
static void print_node_counts(const void *row, const char *in_full, Buffer *out) {
    NodeState state = machine_state(machine_of(row));
    buffer_puts(out, state == NODE_IDLE ? "0/1" : state == NODE_DRAINED ? "0/0" : "1/0");
    if (in_full)
        buffer_puts(out, state == NODE_DRAINED ? "/1/1" : "/0/1");
}

static void print_cpu_counts(const void *row, _unused_ const char *argument, Buffer *out) {
    const Machine *machine = machine_of(row);
    uint64_t rest = machine->cpus - machine->cpus_used,
             other = machine_state(machine) >= NODE_DRAINING ? rest : 0;
    buffer_printf(out, "%" PRIu64 "/%" PRIu64 "/%" PRIu64 "/%" PRIu64, machine->cpus_used,
                  rest - other, other, machine->cpus);
}

static void print_cpus(const void *row, const char *of_use, Buffer *out) {
    buffer_printf(out, "%" PRIu64, of_use ? machine_of(row)->cpus_used : machine_of(row)->cpus);
}

static void print_topology(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_printf(out, "%" PRIu64 ":1:1", machine_of(row)->cpus);
}

static void print_memory(const void *row, const char *of_use, Buffer *out) {
    buffer_printf(out, "%" PRIu64,
                  (of_use ? machine_of(row)->memory_used : machine_of(row)->memory) / MIB);
}

static void print_gpus(const void *row, const char *of_use, Buffer *out) {
    if (machine_of(row)->gpus > 0)
        buffer_printf(out, "gpu:%" PRIu64,
                      of_use ? machine_of(row)->gpus_used : machine_of(row)->gpus);
}

static void print_free_memory(_unused_ const void *row, _unused_ const char *argument,
                              Buffer *out) {
    struct sysinfo system;
    if (sysinfo(&system) == 0)
        buffer_printf(out, "%" PRIu64, (uint64_t)system.freeram * system.mem_unit / MIB);
}

static void print_load(_unused_ const void *row, _unused_ const char *argument, Buffer *out) {
    double load;
    if (getloadavg(&load, 1) == 1)
        buffer_printf(out, "%.2f", load);
}

static void print_node(_unused_ const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, machine_node_name());
}

#define FIELD(name_, letter_, title_, ...)                                                         \
    { .name = (name_), .letter = (letter_), .title = (title_), __VA_ARGS__ }

// clang-format off
const Field partition_fields[] = {
    FIELD("Partition", 'P', "PARTITION", .print = print_name, .argument = "*"),
    FIELD("PartitionName", 'R', "PARTITION", .print = print_name),
    FIELD("Partitions", 0, "PARTITIONS", .print = print_all_names),
    FIELD("Default", 0, "DEFAULT", .print = print_is_default),
    FIELD("Available", 'a', "AVAIL", .print = print_availability),
    FIELD("AvailableFull", 0, "AVAIL", .print = print_availability, .argument = "capitals"),
    FIELD("Time", 'l', "TIMELIMIT", .print = print_time, .argument = "max_time", .if_empty = "infinite"),
    FIELD("TimeFull", 0, "TIMELIMIT", .print = print_full_time, .argument = "max_time",
          .if_empty = "UNLIMITED"),
    FIELD("DefaultTime", 'L', "DEFAULTTIME", .print = print_time, .argument = "default_time",
          .if_empty = "n/a"),
    FIELD("DefaultTimeFull", 0, "DEFAULTTIME", .print = print_full_time, .argument = "default_time",
          .if_empty = "NONE"),
    FIELD("MaxMemPerNode", 0, "MAX_MEMORY", .print = print_max_memory, .if_empty = "UNLIMITED"),
    FIELD("PriorityTier", 'p', "PRIO_TIER", .print = print_priority),

    FIELD("NodeList", 'N', "NODELIST", .print = print_node),
    FIELD("NodeHost", 'n', "HOSTNAMES", .print = print_node),
    FIELD("NodeAddr", 'o', "NODE_ADDR", .print = print_node),
    FIELD("Nodes", 'D', "NODES", .if_empty = "1"),
    FIELD("NodeAI", 'A', "NODES(A/I)", .print = print_node_counts),
    FIELD("NodeAIOT", 'F', "NODES(A/I/O/T)", .print = print_node_counts, .argument = "full"),
    FIELD("StateCompact", 't', "STATE", .print = print_state, .argument = "0"),
    FIELD("StateLong", 'T', "STATE", .print = print_state, .argument = "1"),
    FIELD("StateFull", 0, "STATE", .print = print_state, .argument = "2"),
    FIELD("Reason", 'E', "REASON", .print = print_reason, .if_empty = "none"),
    FIELD("CPUs", 'c', "CPUS", .print = print_cpus),
    FIELD("AllocCPUs", 0, "ALLOCCPUS", .print = print_cpus, .argument = "used"),
    FIELD("CPUsState", 'C', "CPUS(A/I/O/T)", .print = print_cpu_counts),
    FIELD("CPUsLoad", 'O', "CPU_LOAD", .print = print_load),
    FIELD("Sockets", 'X', "SOCKETS", .print = print_cpus),
    FIELD("Cores", 'Y', "CORES", .if_empty = "1"),
    FIELD("Threads", 'Z', "THREADS", .if_empty = "1"),
    FIELD("SocketCoreThread", 'z', "S:C:T", .print = print_topology),
    FIELD("Memory", 'm', "MEMORY", .print = print_memory),
    FIELD("AllocMem", 0, "ALLOCMEM", .print = print_memory, .argument = "used"),
    FIELD("FreeMem", 'e', "FREE_MEM", .print = print_free_memory),
    FIELD("Gres", 'G', "GRES", .print = print_gpus, .if_empty = "(null)"),
    FIELD("GresUsed", 0, "GRES_USED", .print = print_gpus, .argument = "used", .if_empty = "(null)"),

    FIELD("Cluster", 'V', "CLUSTER", .if_empty = CLUSTER_NAME),
    FIELD("Disk", 'd', "TMP_DISK", .if_empty = "0"),
    FIELD("Features", 'f', "AVAIL_FEATURES", .if_empty = "(null)"),
    FIELD("features_act", 'b', "ACTIVE_FEATURES", .if_empty = "(null)"),
    FIELD("Groups", 'g', "GROUPS", .if_empty = "all"),
    FIELD("OverSubscribe", 'h', "OVERSUBSCRIBE", .if_empty = "NO"),
    FIELD("Root", 'r', "ROOT", .if_empty = "no"),
    FIELD("Size", 's', "JOB_SIZE", .if_empty = "1-infinite"),
    FIELD("TimeStamp", 'H', "TIMESTAMP", .if_empty = "Unknown"),
    FIELD("User", 'u', "USER", .if_empty = "Unknown"),
    FIELD("Version", 'v', "VERSION", .if_empty = SLURM_RELEASE),
    FIELD("Weight", 'w', "WEIGHT", .if_empty = "1"),
    {0},
};
// clang-format on
