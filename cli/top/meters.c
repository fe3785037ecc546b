/* The top of the screen: the queue's counts, and a bar for each part of the pool. */
#include "cli/top/paint.h"
#include "cli/top/top.h"

#define LABEL_COLUMNS 7
#define FIGURE_COLUMNS 36
#define NARROWEST_HALF 56

typedef struct Meter {
    char label[32], figures[160];
    Colour colour;
    double used, reserved;
} Meter;

typedef VECTOR(Meter) Meters;

static Formatted format_amount(double amount, bool in_bytes) {
    return in_bytes ? format_size((uint64_t)amount)
                    : format_milli((uint64_t)(amount * MILLI + 0.5));
}

/* `used` is negative where only reservations are known. */
static Meter meter_of(const char *label, Colour colour, const cgsched_record *pool, double used,
                      bool in_bytes) {
    double total = cgsched_record_double(pool, "total", 0);
    double reserved = cgsched_record_double(pool, "used", 0);
    Meter meter = {
        .colour = colour,
        .used = total > 0 ? (used < 0 ? reserved : used) / total : 0,
        .reserved = total > 0 ? reserved / total : 0,
    };
    char in_use[48] = "";
    if (used >= 0 && in_bytes)
        snprintf(in_use, sizeof(in_use), "%s used, ", format_size((uint64_t)used).text);
    else if (used >= 0)
        snprintf(in_use, sizeof(in_use), "%.1f used, ", used);
    snprintf(meter.label, sizeof(meter.label), "%s", label ?: "");
    snprintf(meter.figures, sizeof(meter.figures), "%s%s of %s reserved", in_use,
             format_amount(reserved, in_bytes).text, format_amount(total, in_bytes).text);
    return meter;
}

static Meter gpu_meter(const cgsched_record *gpu, size_t index) {
    _cleanup_free_ char *label = xasprintf("GPU %zu", index);
    Meter meter = meter_of(label, COLOUR_MAGENTA, gpu, -1, false);
    double load = cgsched_record_double(gpu, "load", -1);
    int64_t memory = cgsched_record_int(gpu, "memory_used", -1);
    const char *outsider = cgsched_record_string(cgsched_record_at(gpu, "outside", 0), "name");
    _cleanup_buffer_ Buffer use = {0};
    if (load >= 0) {
        meter.used = load;
        buffer_printf(&use, "%.0f%% busy, ", 100 * load);
    }
    if (memory >= 0)
        buffer_printf(&use, "%s, ", format_size((uint64_t)memory).text);

    if (cgsched_record_flag(gpu, "foreign")) {
        meter.reserved = 1;
        snprintf(meter.figures, sizeof(meter.figures), "in use outside cgsched%s%s",
                 outsider ? ": " : "", outsider ?: "");
    } else if (cgsched_record_flag(gpu, "drained"))
        snprintf(meter.figures, sizeof(meter.figures), "%.0f%% reserved  drained  %s",
                 100 * meter.reserved, cgsched_record_string(gpu, "drain_reason") ?: "");
    else
        snprintf(meter.figures, sizeof(meter.figures), "%s%.0f%% reserved  %s", buffer_string(&use),
                 100 * meter.reserved, cgsched_record_string(gpu, "name") ?: "");
    return meter;
}

static void gather(const Snapshot *snapshot, Meters *meters) {
    const cgsched_record *pool = snapshot->pool, *item;
    VECTOR_PUSH(meters, meter_of("CPU", COLOUR_GREEN, cgsched_record_child(pool, "cpus"),
                                 snapshot->cpus, false));
    VECTOR_PUSH(meters, meter_of("Memory", COLOUR_CYAN, cgsched_record_child(pool, "memory"),
                                 snapshot->memory, true));
    for (size_t i = 0; (item = cgsched_record_at(pool, "gpus", i)); i++)
        VECTOR_PUSH(meters, gpu_meter(item, i));
    for (size_t i = 0; (item = cgsched_record_at(pool, "resources", i)); i++)
        VECTOR_PUSH(meters,
                    meter_of(cgsched_record_string(item, "name"), COLOUR_YELLOW, item, -1, false));
}

static void draw_meter(const Meter *meter, int width) {
    int bar = MAX(width - LABEL_COLUMNS - FIGURE_COLUMNS - 2, 5);
    paint_cell(A_BOLD, LABEL_COLUMNS, meter->label);
    paint(A_NORMAL, " ");
    paint_bar(bar, meter->colour, meter->used, meter->reserved);
    paint(A_NORMAL, " ");
    paint_cell(A_NORMAL, MAX(width - LABEL_COLUMNS - bar - 2, 0), meter->figures);
}

static void draw_counts(const Top *top) {
    move(0, 0);
    paint(A_BOLD, "cgsched ");
    if (cgsched_record_flag(top->snapshot.info, "drained"))
        paint(paint_colour(COLOUR_YELLOW) | A_REVERSE, " drained ");
    for (size_t i = 0; i < STATE_COUNT; i++) {
        int64_t n = cgsched_record_int(top->snapshot.counts, state_names[counted_states[i]], 0);
        if (n > 0)
            paint(paint_colour(state_colour(counted_states[i])), " %" PRId64 " %s ", n,
                  state_names[counted_states[i]]);
    }
}

int meters_draw(const Top *top, int most_lines) {
    _cleanup_vector_ Meters meters = {0};
    gather(&top->snapshot, &meters);
    draw_counts(top);

    /* The CPUs and the memory have a line each; the rest pair up where there is room. */
    int y = 1, half = COLS / 2;
    for (size_t i = 0; i < meters.n && y < most_lines; y++) {
        bool pairs = i >= 2 && meters.n > 4 && half >= NARROWEST_HALF;
        for (int x = 0; x <= (pairs ? half : 0) && i < meters.n; x += MAX(half, 1)) {
            move(y, x);
            draw_meter(&meters.items[i++], (pairs ? half : COLS) - 1);
        }
    }
    return y;
}
