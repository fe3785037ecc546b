#include "cli/output/amounts.h"

#include "cli/output/facts.h"
#include "cli/output/format.h"

void format_amounts(const cgsched_record *record, Buffer *out) {
    double cpus = cgsched_record_double(record, "cpus", 0);
    double gpus = cgsched_record_double(record, "gpus", 0);
    uint64_t memory = (uint64_t)cgsched_record_int(record, "memory", 0);
    uint64_t running = (uint64_t)cgsched_record_int(record, "running", 0);
    if (running > 0)
        list_item(out, "%" PRIu64 " task%s", running, plural(running));
    if (cpus > 0)
        list_item(out, "%g CPU%s", cpus, cpus == 1 ? "" : "s");
    if (memory > 0)
        list_item(out, "%s", format_size(memory).text);
    if (gpus > 0)
        list_item(out, "%g GPU%s", gpus, gpus == 1 ? "" : "s");
}

void table_add_amounts(Table *table, const cgsched_record *record) {
    _cleanup_buffer_ Buffer text = {0};
    format_amounts(record, &text);
    table_add(table, COLOUR_NONE, text.data);
}
