#include "cli/output/sparklines.h"

#include "cli/output/facts.h"
#include "cli/output/format.h"

#define MOST_BARS 64
#define FEWEST_BARS 8
#define OTHER_COLUMNS 34 /* for the label before the bars, and the figure after them */
#define LEVELS 8

typedef enum Scale {
    SCALE_CPUS,
    SCALE_GPUS,
    SCALE_BYTES,
    SCALE_RATE,
    SCALE_SHARE, /* of the time */
} Scale;

typedef struct Sparkline {
    const char *key, *label;
    Scale scale;
    double least_shown; /* a metric that stayed below this gets no line */
    double least_top;   /* a full bar stands for the highest value, or for this if that is more */
} Sparkline;

static const Sparkline sparklines[] = {
    {"cpus", "cpu", SCALE_CPUS, 0, 1},
    {"memory", "memory", SCALE_BYTES, 1, 1},
    {"cache", "page cache", SCALE_BYTES, 16 << 20, 1},
    {"gpus", "gpu", SCALE_GPUS, 0.001, 1},
    {"gpu_memory", "gpu memory", SCALE_BYTES, 1, 1},
    {"read", "read", SCALE_RATE, 64 << 10, 1},
    {"write", "write", SCALE_RATE, 64 << 10, 1},
    {"throttled", "throttled", SCALE_SHARE, 0.05, 1},
    {"cpu_pressure", "cpu wait", SCALE_SHARE, 0.05, 1},
    {"memory_pressure", "mem wait", SCALE_SHARE, 0.05, 1},
    {"io_pressure", "disk wait", SCALE_SHARE, 0.05, 1},
};

static void append_bar(Buffer *out, double share) {
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char plain[LEVELS + 1] = "_.:-=+*#";
    size_t level = (size_t)(MIN(MAX(share, 0), 1) * (LEVELS - 1) + 0.5);
    if (terminal_is_utf8())
        buffer_puts(out, blocks[level]);
    else
        buffer_putc(out, plain[level]);
}

static void append_highest(Buffer *out, Scale scale, double value) {
    buffer_puts(out, "  up to ");
    if (scale == SCALE_CPUS || scale == SCALE_GPUS)
        buffer_printf(out, "%.2f %s", value, scale == SCALE_CPUS ? "CPUs" : "GPUs");
    else if (scale == SCALE_SHARE)
        buffer_printf(out, "%.0f%%", 100 * MIN(value, 1));
    else
        buffer_printf(out, "%s%s", format_size((uint64_t)value).text,
                      scale == SCALE_RATE ? "/s" : "");
}

/* A bar shows the highest of its `stride` points. */
static void print_sparkline(const cgsched_record *record, const Sparkline *sparkline,
                            size_t stride) {
    double bars[MOST_BARS] = {0}, highest = 0;
    size_t n_bars = 0;
    const cgsched_record *point;
    for (size_t i = 0; (point = cgsched_record_at(record, "series", i)); i++) {
        double value = cgsched_record_double(point, sparkline->key, 0);
        n_bars = i / stride + 1;
        bars[i / stride] = MAX(bars[i / stride], value);
        highest = MAX(highest, value);
    }
    if (highest < sparkline->least_shown)
        return;

    _cleanup_buffer_ Buffer line = {0};
    double top = sparkline->scale == SCALE_SHARE ? 1 : MAX(highest, sparkline->least_top);
    for (size_t i = 0; i < n_bars; i++)
        append_bar(&line, bars[i] / top);
    append_highest(&line, sparkline->scale, highest);
    fact_take(sparkline->label, &line);
}

void sparklines_print(const cgsched_record *record) {
    size_t n = cgsched_record_count(record, "series");
    if (n == 0)
        return;
    size_t room = saturating_sub(terminal_width(STDOUT_FILENO), OTHER_COLUMNS);
    size_t stride = DIV_ROUND_UP(n, MIN(MAX(room, FEWEST_BARS), MOST_BARS));
    const cgsched_record *second = cgsched_record_at(record, "series", 1);

    factf("over time", "a bar for every %s",
          format_seconds(cgsched_record_double(second, "at", 1) * (double)stride).text);
    for (size_t i = 0; i < ELEMENTSOF(sparklines); i++)
        print_sparkline(record, &sparklines[i], stride);
}
