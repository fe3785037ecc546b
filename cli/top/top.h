/* The state of `cgsched top`. keys.c changes it; meters.c, rows.c, pane.c and screen.c draw it. */
#pragma once

#include <wchar.h>

#include "cli/top/snapshot.h"

typedef enum Mode {
    MODE_BROWSE,
    MODE_FILTER,
    MODE_CONFIRM,
    MODE_HELP,
} Mode;

typedef enum Action {
    ACTION_CANCEL,
    ACTION_KILL,
    ACTION_PAUSE,
    ACTION_RESUME,
    ACTION_RETRY,
} Action;

/* An action and its tasks. They are fixed when the key is pressed, so that rows which move before
 * the confirmation cannot change them. */
typedef struct PendingAction {
    Action action;
    Ids ids;
    int64_t uid;
    bool is_sweep;
} PendingAction;

/* The end of one task's log. */
typedef struct Pane {
    bool hidden;
    const char *chosen; /* the stream that the user chose; NULL to pick one that has output */
    const char *stream;
    TaskId id;
    Buffer text, problem;
} Pane;

typedef struct Top {
    cgsched_client *client;
    Filter filter;
    Snapshot snapshot;
    Buffer outage; /* why the snapshot is not being renewed */

    size_t cursor, scroll, page;
    bool follows; /* the cursor stays with its task, not with its line */
    Pane pane;

    Mode mode;
    Buffer input, notice;
    PendingAction pending;
    bool is_stale, quits;
} Top;

/* NULL without rows. */
static inline const Row *top_row(const Top *top) {
    return top->cursor < top->snapshot.rows.n ? &top->snapshot.rows.items[top->cursor] : NULL;
}

/* keys.c */
/* With `is_function`, the character is one of ncurses's KEY_*. */
void top_handle_key(Top *top, wint_t character, bool is_function);

/* screen.c */
void top_draw(Top *top);

/* meters.c: returns the lines taken from the top of the screen. */
int meters_draw(const Top *top, int most_lines);

/* rows.c */
void rows_draw(Top *top, int y, int height);

/* pane.c */
void pane_load(Pane *pane, cgsched_client *client, const Row *row);
void pane_draw(const Pane *pane, const Row *row, int y, int height);
void pane_clear(Pane *pane);
