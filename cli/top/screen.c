/* Divides the screen among the meters, the table and the log pane, and draws the last line and the
 * help. */
#include "cli/top/paint.h"
#include "cli/top/top.h"

#define LOWEST_WITH_PANE 14
#define HELP_COLUMNS 16

static void draw_help(void) {
    static const char *const lines[][2] = {
        {"Up Down j k", "move; also PgUp, PgDn, Home, End, g and G"},
        {"Enter", "list the tasks of a sweep"},
        {"/", "filter"},
        {"Esc", "drop the filter"},
        {"c", "cancel: SIGTERM, the grace time, then the kill"},
        {"K", "kill at once"},
        {"p", "pause, or resume what is paused"},
        {"r", "retry; on a sweep, those that failed"},
        {"l", "hide or show the log"},
        {"e", "switch between stdout and stderr"},
        {"q", "quit; tasks run on"},
        {"", ""},
        {"Filters", "7-20  last  failed  group=NAME  name=GLOB  user=NAME"},
        {"", "queue=NAME  since=2h  until=yesterday"},
        {"", "any other word is looked for in names, groups and commands"},
        {"5 of 200+", "there are more tasks than rows; a filter finds them"},
        {"Bars", "solid is in use, shaded is reserved"},
        {"1.2G/4G", "use against the limit; once ended, average CPU and peak memory"},
    };
    for (int i = 0; i < (int)ELEMENTSOF(lines) && i < LINES - 1; i++) {
        move(i, 0);
        paint_cell(A_BOLD, HELP_COLUMNS, lines[i][0]);
        paint(A_NORMAL, "%s", lines[i][1]);
    }
}

static void draw_keys(const Top *top) {
    static const char *const keys[][2] = {{"q", "quit"},   {"?", "help"},  {"/", "filter"},
                                          {"c", "cancel"}, {"p", "pause"}, {"r", "retry"},
                                          {"l", "log"}};
    if (*top->filter.line) {
        paint(paint_colour(COLOUR_YELLOW) | A_REVERSE, " %s ", top->filter.line);
        paint(A_BOLD, " Esc");
        paint(A_DIM, " all  ");
    }
    if (top->snapshot.rows.n > top->page)
        paint(A_NORMAL, "%zu of %zu%s  ", top->cursor + 1, top->snapshot.rows.n,
              top->snapshot.is_partial ? "+" : "");
    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        paint(A_BOLD, "%s", keys[i][0]);
        paint(A_DIM, " %s  ", keys[i][1]);
    }
}

static void draw_last_line(const Top *top) {
    move(LINES - 1, 0);
    if (top->mode == MODE_FILTER) {
        paint(A_BOLD, "Filter: ");
        paint(A_NORMAL, "%s", buffer_string(&top->input));
    } else if (top->mode == MODE_HELP)
        paint(A_DIM, "Any key goes back.");
    else if (top->notice.size > 0 || top->outage.size > 0) {
        const char *text = top->notice.size > 0 ? top->notice.data : top->outage.data;
        paint(A_BOLD | paint_colour(COLOUR_YELLOW), "%.*s", (int)strcspn(text, "\n"), text);
    } else
        draw_keys(top);
}

void top_draw(Top *top) {
    erase();
    if (top->mode == MODE_HELP)
        draw_help();
    else {
        int y = meters_draw(top, LINES / 3) + (LINES >= LOWEST_WITH_PANE);
        int height = LINES - 1 - y;
        int pane = top_row(top) && !top->pane.hidden && LINES >= LOWEST_WITH_PANE ? height / 3 : 0;
        rows_draw(top, y, height - pane);
        if (pane > 0)
            pane_draw(&top->pane, top_row(top), LINES - 1 - pane, pane);
    }
    draw_last_line(top);
    curs_set(top->mode == MODE_FILTER);
    refresh();
}
