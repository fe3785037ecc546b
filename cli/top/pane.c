/* The pane under the table: the command under the cursor, and the end of its log. */
#include "cli/logs/print.h"
#include "cli/output/excerpt.h"
#include "cli/top/paint.h"
#include "cli/top/top.h"

#define TAIL_LINES 100
#define TAIL_BYTES 32768
#define TAB_COLUMNS 8

static void read_tail(Pane *pane, cgsched_client *client, const char *stream) {
    _cleanup_(log_clear) Log log = LOG_OF(pane->id);
    if (log_open(&log, client, stream, 0) < 0)
        buffer_puts(&pane->problem, cgsched_error_message(client));
    else if (log.path_error != 0)
        buffer_printf(&pane->problem, "cannot read %s: %s", log.path, strerror(log.path_error));
    log_append_tail(&log, TAIL_LINES, TAIL_BYTES, &pane->text);
    if (pane->text.size > 0)
        pane->stream = stream;
}

void pane_clear(Pane *pane) {
    buffer_clear(&pane->text);
    buffer_clear(&pane->problem);
}

void pane_load(Pane *pane, cgsched_client *client, const Row *row) {
    pane_clear(pane);
    pane->id = row && !row->is_sweep && !pane->hidden ? row->id : 0;
    if (pane->id == 0)
        return;

    pane->stream = pane->chosen ?: row->state == STATE_FAILED ? "stderr" : "stdout";
    read_tail(pane, client, pane->stream);
    if (!pane->chosen && pane->text.size == 0 && pane->problem.size == 0)
        read_tail(pane, client, streq(pane->stream, "stdout") ? "stderr" : "stdout");
}

/* Draws a line roughly as a terminal would: tabs are expanded, and colour codes are dropped. */
static void draw_log_line(const char *start, const char *end) {
    _cleanup_buffer_ Buffer line = {0};
    for (const char *p = start; p < end; p++) {
        if (*p == '\t')
            buffer_printf(&line, "%*s", (int)(TAB_COLUMNS - line.size % TAB_COLUMNS), "");
        else if (*p == '\033' && p + 1 < end && p[1] == '[')
            for (p += 2; p < end && *p >= ' ' && *p < '@';)
                p++;
        else
            buffer_append(&line, *p ? p : "\\0", *p ? 1 : 2);
    }
    paint(A_NORMAL, "%s", buffer_string(&line));
}

static void draw_log(const Buffer *text, int y, int height) {
    const char *end = text->data + text->size, *start = end - 1;
    for (int n = 0; start > text->data; start--)
        if (start[-1] == '\n' && ++n >= height)
            break;

    for (; start < end && height > 0; height--) {
        const char *newline = memchr(start, '\n', (size_t)(end - start)) ?: end;
        move(y++, 0);
        draw_log_line(start, newline);
        start = newline + 1;
    }
}

void pane_draw(const Pane *pane, const Row *row, int y, int height) {
    const char *rule = glyph("─", "-");
    _cleanup_free_ char *command = command_excerpt(row->record, (size_t)COLS);
    move(y, 0);
    paint(A_DIM, "%s%s ", rule, rule);
    if (!row->is_sweep)
        paint(A_BOLD, "%s of %" PRIu64 ": ", pane->stream ?: "stdout", row->id);
    paint(A_NORMAL, "%s ", command);
    paint_rest(A_DIM, rule);

    _cleanup_buffer_ Buffer counts = {0};
    format_counts(cgsched_record_child(row->record, "counts"), &counts);
    move(y + 1, 0);
    if (row->is_sweep)
        paint(A_DIM, "A sweep: %s. Enter lists its tasks.", buffer_string(&counts));
    else if (pane->text.size > 0)
        draw_log(&pane->text, y + 1, height - 1);
    else if (pane->problem.size > 0)
        paint(paint_colour(COLOUR_YELLOW), "%s", pane->problem.data);
    else
        paint(A_DIM, "No output. %s", cgsched_record_string(row->record, "message") ?: "");
}
