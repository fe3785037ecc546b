/* The table of tasks in `top`. Columns are as wide as the rows in view need, and a narrow terminal
 * drops the less important ones. */
#include "cli/output/excerpt.h"
#include "cli/top/paint.h"
#include "cli/top/top.h"

#define CELL_COLUMNS 300
#define NARROWEST_TEXT 24 /* the task and the note together */
#define NEAR_LIMIT 0.9
#define LEAST_IO (1 << 20)

typedef enum Field {
    FIELD_ID,
    FIELD_STATE,
    FIELD_USER,
    FIELD_GROUP,
    FIELD_CPU,
    FIELD_MEMORY,
    FIELD_READ,
    FIELD_WRITE,
    FIELD_GPU,
    FIELD_TIME,
    FIELD_TASK,
    FIELD_NOTE,
    FIELD_COUNT,
} Field;

static const struct {
    const char *title;
    bool right;
    int narrowest, widest; /* a least width keeps changing figures from shifting the columns */
} fields[FIELD_COUNT] = {
    [FIELD_ID] = {"ID", true, 2, 24},
    [FIELD_STATE] = {"STATE", false, 7, 10},
    [FIELD_USER] = {"USER", false, 4, 10},
    [FIELD_GROUP] = {"GROUP", false, 5, 12},
    [FIELD_CPU] = {"CPU", true, 6, 12},
    [FIELD_MEMORY] = {"MEMORY", true, 11, 16},
    [FIELD_READ] = {"READ/S", true, 6, 8},
    [FIELD_WRITE] = {"WRITE/S", true, 7, 8},
    [FIELD_GPU] = {"GPU", true, 3, 20},
    [FIELD_TIME] = {"TIME", true, 8, 14},
    [FIELD_TASK] = {"TASK", false, 4, CELL_COLUMNS},
    [FIELD_NOTE] = {"NOTE", false, 4, CELL_COLUMNS},
};

typedef struct Line {
    char *cells[FIELD_COUNT];
    Colour colours[FIELD_COUNT];
} Line;

static void set_cell(Line *line, Field field, Colour colour, const char *text) {
    line->cells[field] = text_excerpt(text, (size_t)fields[field].widest);
    line->colours[field] = colour;
}

static Formatted format_bytes(double bytes) {
    return format_size((uint64_t)bytes);
}

static Formatted format_share(double share) {
    return format_milli((uint64_t)(share * MILLI + 0.5));
}

static Formatted format_load(double cpus) {
    Formatted out;
    snprintf(out.text, sizeof(out.text), "%.2f", cpus);
    return out;
}

static Formatted format_age(double seconds) {
    return format_seconds(seconds < 1 ? seconds : (double)(int64_t)seconds);
}

/* Shows use against the limit: "1.2G/4G". `used` is negative if unknown; `limit` is 0 for none. */
static void set_use(Line *line, Field field, double used, Formatted (*format)(double), double limit,
                    Formatted (*format_limit)(double)) {
    _cleanup_free_ char *text =
        xasprintf("%s%s%s",
                  used >= 0   ? format(used).text
                  : limit > 0 ? "-"
                              : "",
                  limit > 0 ? "/" : "", limit > 0 ? format_limit(limit).text : "");
    bool is_near = field != FIELD_CPU && limit > 0 && used >= NEAR_LIMIT * limit;
    set_cell(line, field, is_near ? COLOUR_RED : used < 0 ? COLOUR_DIM : COLOUR_NONE, text);
}

/* Shows a task's GPUs by their numbers in the pool, as the meters do. A queued task shows how many
 * it needs. */
static void set_gpus(Line *line, const cgsched_record *task, const cgsched_record *pool) {
    _cleanup_buffer_ Buffer text = {0};
    const cgsched_record *gpu;
    for (const char *const *uuid = cgsched_record_strings(task, "gpus"); *uuid; uuid++)
        for (size_t i = 0; (gpu = cgsched_record_at(pool, "gpus", i)); i++)
            if (streq(*uuid, cgsched_record_string(gpu, "uuid") ?: ""))
                buffer_printf(&text, "%s%zu", text.size > 0 ? "," : "#", i);
    double load = cgsched_record_double(task, "gpu_load", -1);
    double memory = cgsched_record_double(task, "gpu_memory", -1);
    if (load >= 0)
        buffer_printf(&text, " %.0f%%", 100 * load);
    if (memory >= 0)
        buffer_printf(&text, " %s", format_bytes(memory).text);
    double asked = cgsched_record_double(cgsched_record_child(task, "limits"), "gpus", 0);
    if (text.size > 0)
        set_cell(line, FIELD_GPU, COLOUR_NONE, text.data);
    else
        set_use(line, FIELD_GPU, -1, format_share, asked, format_share);
}

/* Shows bytes a second: of late, or on average for a task that has ended. The cell stays empty for
 * a task that has moved next to nothing, so that the column takes room only where it tells
 * something. */
static void set_io(Line *line, Field field, const cgsched_record *task, const char *rate_key,
                   const char *total_key) {
    double total = cgsched_record_double(task, total_key, 0);
    if (total < LEAST_IO)
        return;
    double rate = cgsched_record_double(task, rate_key, total / MAX(task_elapsed(task), 1));
    set_cell(line, field, rate >= 1 ? COLOUR_NONE : COLOUR_DIM, format_bytes(rate).text);
}

static void describe_task(Line *line, const Row *row, const cgsched_record *pool) {
    const cgsched_record *task = row->record, *limits = cgsched_record_child(task, "limits");
    bool has_ended = state_has_ended(row->state);
    double memory = cgsched_record_double(task, has_ended ? "peak_memory" : "memory", 0);
    set_use(line, FIELD_CPU, row->cpus, format_load, cgsched_record_double(limits, "cpus", 0),
            format_share);
    set_use(line, FIELD_MEMORY, memory > 0 ? memory : -1, format_bytes,
            cgsched_record_double(limits, "memory", 0), format_bytes);
    set_use(line, FIELD_TIME, task_elapsed(task), format_age,
            cgsched_record_double(limits, "time", 0), format_seconds);
    set_io(line, FIELD_READ, task, "read_rate", "read_bytes");
    set_io(line, FIELD_WRITE, task, "write_rate", "written_bytes");
    set_gpus(line, task, pool);
}

static void describe(Line *line, const Row *row, const Snapshot *snapshot) {
    _cleanup_ids_ Ids ids = {0};
    _cleanup_buffer_ Buffer id = {0}, note = {0};
    const char *why = cgsched_record_string(row->record, "message") ?: "";
    int64_t uid = cgsched_record_int(row->record, "uid", geteuid());
    row_ids(row, &ids);
    ids_format(&ids, 1, &id);
    if (row->is_sweep)
        format_counts(cgsched_record_child(row->record, "counts"), &note);
    else
        describe_task(line, row, snapshot->pool);
    if (*why && row->state != STATE_DONE && !streq(why, state_names[row->state]))
        buffer_printf(&note, "%s%.*s", note.size > 0 ? "; " : "", (int)strcspn(why, "\n"), why);

    set_cell(line, FIELD_ID, COLOUR_NONE, id.data);
    set_cell(line, FIELD_STATE, state_colour(row->state), state_names[row->state]);
    set_cell(line, FIELD_USER, COLOUR_NONE, uid == geteuid() ? NULL : format_user(uid).text);
    set_cell(line, FIELD_GROUP, COLOUR_NONE, cgsched_record_string(row->record, "group"));
    set_cell(line, FIELD_NOTE, row->state == STATE_FAILED ? COLOUR_RED : COLOUR_DIM, note.data);
    line->cells[FIELD_TASK] = title_excerpt(row->record, CELL_COLUMNS);
    line->colours[FIELD_TASK] = row->is_sweep ? COLOUR_BOLD : COLOUR_NONE;
}

/* A column that is left out has the width 0. */
static void lay_out(const Line *lines, size_t n, int widths[FIELD_COUNT]) {
    static const Field expendable[] = {FIELD_GROUP, FIELD_READ, FIELD_WRITE,  FIELD_GPU,
                                       FIELD_USER,  FIELD_TIME, FIELD_MEMORY, FIELD_CPU};
    int left = COLS - 1;
    for (Field field = 0; field < FIELD_COUNT; field++) {
        for (size_t i = 0; i < n; i++)
            widths[field] = MAX(widths[field], (int)text_width(lines[i].cells[field] ?: ""));
        if (widths[field] > 0)
            widths[field] = MAX(widths[field], fields[field].narrowest);
        if (widths[field] > 0 && field < FIELD_TASK)
            left -= widths[field] + 2;
    }
    for (size_t i = 0; i < ELEMENTSOF(expendable) && left < NARROWEST_TEXT; i++)
        if (widths[expendable[i]] > 0)
            left += TAKE(widths[expendable[i]], 0) + 2;
    widths[FIELD_TASK] = MIN(widths[FIELD_TASK], MAX(left / 2, left - widths[FIELD_NOTE] - 2));
    widths[FIELD_TASK] = MAX(widths[FIELD_TASK], 0);
}

/* With a NULL `line`, it draws the titles. */
static void draw_line(const Line *line, const int widths[FIELD_COUNT], attr_t style) {
    for (Field field = 0; field < FIELD_COUNT; field++) {
        if (widths[field] == 0)
            continue;
        paint_cell(style != A_NORMAL ? style : paint_colour(line->colours[field]),
                   fields[field].right ? -widths[field] : widths[field],
                   line ? line->cells[field] : fields[field].title);
        paint_cell(style, 2, NULL);
    }
    paint_rest(style, " ");
}

void rows_draw(Top *top, int y, int height) {
    size_t n_rows = top->snapshot.rows.n;
    if (n_rows == 0 && move(y, 0) == OK)
        paint(A_DIM, "%s",
              *top->filter.line ? "No task matches. Esc shows all."
                                : "There are no tasks. To queue one: cgsched submit -- CMD");
    if (n_rows == 0 || height < 2)
        return;

    top->page = (size_t)height - 1;
    top->scroll = MIN(top->scroll, MIN(top->cursor, saturating_sub(n_rows, top->page)));
    top->scroll = MAX(top->scroll, saturating_sub(top->cursor + 1, top->page));
    size_t n = MIN(top->page, n_rows - top->scroll);
    _cleanup_free_ Line *lines = xcalloc(n, sizeof(Line));
    int widths[FIELD_COUNT] = {0};
    for (size_t i = 0; i < n; i++)
        describe(&lines[i], &top->snapshot.rows.items[top->scroll + i], &top->snapshot);
    lay_out(lines, n, widths);

    move(y, 0);
    draw_line(NULL, widths, A_BOLD | A_UNDERLINE);
    for (size_t i = 0; i < n; i++) {
        move(y + 1 + (int)i, 0);
        draw_line(&lines[i], widths, top->scroll + i == top->cursor ? A_REVERSE : A_NORMAL);
        for (Field field = 0; field < FIELD_COUNT; field++)
            free(lines[i].cells[field]);
    }
}
