/* What the keys of `top` do. An action that loses work asks for confirmation first. */
#include "cli/output/excerpt.h"
#include "cli/top/paint.h"
#include "cli/top/top.h"

#define KEY_ESCAPE 27
#define KEY_RUBOUT 127
#define CONTROL(letter) ((letter)&0x1f)
#define FUNCTION(key) (-(key)) /* negative, as ncurses's key codes overlap the characters */
#define TITLE_COLUMNS 30

static const struct {
    const char *verb, *past;
    cgsched_operation *operation;
} actions[] = {
    [ACTION_CANCEL] = {"Cancel", "Cancelled", cgsched_cancel},
    [ACTION_KILL] = {"Kill", "Killed", cgsched_cancel},
    [ACTION_PAUSE] = {"Pause", "Paused", cgsched_pause},
    [ACTION_RESUME] = {"Resume", "Resumed", cgsched_resume},
    [ACTION_RETRY] = {"Retry", "Queued again:", cgsched_retry},
};

static void carry_out(Top *top) {
    const PendingAction *pending = &top->pending;
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    options_add_ids(request, "ids", &pending->ids);
    cgsched_options_set_int(request, "owner", pending->uid);
    if (pending->action <= ACTION_KILL) {
        cgsched_options_set_flag(request, "no-wait", true);
        cgsched_options_set_flag(request, "force", pending->action == ACTION_KILL);
    }
    if (pending->action == ACTION_RETRY && pending->is_sweep)
        cgsched_options_set(request, "state", "failed");

    int r = actions[pending->action].operation(top->client, request, &reply);
    _cleanup_ids_ Ids changed = {0};
    const cgsched_record *row;
    record_ids(reply, "ids", &changed);
    for (size_t i = 0; (row = cgsched_record_at(reply, "tasks", i)); i++)
        record_ids(row, "ids", &changed);
    ids_normalize(&changed);

    if (r < 0)
        buffer_puts(&top->notice, cgsched_error_message(top->client));
    else if (changed.n == 0)
        buffer_puts(&top->notice, "Nothing changed.");
    else {
        buffer_printf(&top->notice, "%s ", actions[pending->action].past);
        ids_format(&changed, 4, &top->notice);
    }
    top->is_stale = true;
}

static void begin_action(Top *top, Action action) {
    const Row *row = top_row(top);
    if (!row)
        return;
    if (action == ACTION_PAUSE && row->state == STATE_PAUSED)
        action = ACTION_RESUME;
    ids_clear(&top->pending.ids);
    top->pending = (PendingAction){.action = action,
                                   .uid = cgsched_record_int(row->record, "uid", geteuid()),
                                   .is_sweep = row->is_sweep};
    row_ids(row, &top->pending.ids);
    top->follows = true;

    bool loses_work = action <= ACTION_KILL ? !state_has_ended(row->state)
                                            : action == ACTION_RETRY && row->state == STATE_DONE;
    if (!loses_work) {
        carry_out(top);
        return;
    }
    _cleanup_free_ char *title = title_excerpt(row->record, TITLE_COLUMNS);
    buffer_printf(&top->notice, "%s %s ", actions[action].verb,
                  row->is_sweep ? "the whole sweep" : "task");
    ids_format(&top->pending.ids, 2, &top->notice);
    buffer_printf(&top->notice, " (%s)? y/n", title);
    top->mode = MODE_CONFIRM;
}

static void set_filter(Top *top, const char *line) {
    Filter filter;
    Error error = {0};
    _cleanup_record_ cgsched_record *counts = NULL;
    if (filter_parse(&filter, line, &error) < 0)
        buffer_puts(&top->notice, error.message);
    else if (filter.selection && cgsched_count(top->client, filter.selection, &counts) < 0)
        buffer_puts(&top->notice, cgsched_error_message(top->client));
    else {
        filter_clear(&top->filter);
        top->filter = TAKE(filter, (Filter){0});
        top->cursor = 0;
        top->follows = false;
        top->is_stale = true;
    }
    filter_clear(&filter);
}

static void open_sweep(Top *top) {
    _cleanup_buffer_ Buffer ids = {0};
    if (top_row(top) && top_row(top)->is_sweep) {
        format_ids(top_row(top)->record, "ids", 0, &ids);
        set_filter(top, buffer_string(&ids));
    }
}

static void edit_filter(Top *top, int key) {
    Buffer *input = &top->input;
    size_t size = input->size;
    if (key == '\n' || key == FUNCTION(KEY_ENTER) || key == KEY_ESCAPE) {
        if (key != KEY_ESCAPE)
            set_filter(top, buffer_string(input));
        top->mode = MODE_BROWSE;
    } else if (key == FUNCTION(KEY_BACKSPACE) || key == KEY_RUBOUT || key == '\b') {
        while (size > 0 && (input->data[--size] & 0xc0) == 0x80)
            ;
        buffer_truncate(input, size);
    } else if (key == CONTROL('u'))
        buffer_clear(input);
    else if (key >= ' ')
        buffer_printf(input, "%lc", (wint_t)key);
}

static void move_to(Top *top, size_t position) {
    top->cursor = MIN(position, saturating_sub(top->snapshot.rows.n, 1));
    top->follows = true;
}

static void steer_cursor(Top *top, int key) {
    if (key == 'j' || key == FUNCTION(KEY_DOWN))
        move_to(top, top->cursor + 1);
    else if (key == 'k' || key == FUNCTION(KEY_UP))
        move_to(top, saturating_sub(top->cursor, 1));
    else if (key == ' ' || key == FUNCTION(KEY_NPAGE))
        move_to(top, top->cursor + top->page);
    else if (key == FUNCTION(KEY_PPAGE))
        move_to(top, saturating_sub(top->cursor, top->page));
    else if (key == 'g' || key == FUNCTION(KEY_HOME))
        move_to(top, 0);
    else if (key == 'G' || key == FUNCTION(KEY_END))
        move_to(top, SIZE_MAX);
}

static void browse(Top *top, int key) {
    static const char action_keys[] = {
        [ACTION_CANCEL] = 'c', [ACTION_KILL] = 'K', [ACTION_PAUSE] = 'p', [ACTION_RETRY] = 'r'};
    for (Action action = 0; action < ELEMENTSOF(action_keys); action++)
        if (key > 0 && key == action_keys[action])
            begin_action(top, action);

    switch (key) {
    case 'q':
        top->quits = true;
        break;
    case '?':
    case 'h':
    case FUNCTION(KEY_F(1)):
        top->mode = MODE_HELP;
        break;
    case '/':
        buffer_clear(&top->input);
        top->mode = MODE_FILTER;
        break;
    case KEY_ESCAPE:
    case FUNCTION(KEY_LEFT):
        set_filter(top, "");
        break;
    case '\n':
    case FUNCTION(KEY_ENTER):
    case FUNCTION(KEY_RIGHT):
        open_sweep(top);
        break;
    case 'l':
        top->pane.hidden = !top->pane.hidden;
        break;
    case 'e':
        top->pane.chosen = streq(top->pane.stream ?: "", "stderr") ? "stdout" : "stderr";
        top->pane.id = 0;
        break;
    case CONTROL('l'):
        clearok(stdscr, true);
        break;
    default:
        steer_cursor(top, key);
    }
}

void top_handle_key(Top *top, wint_t character, bool is_function) {
    int key = is_function ? FUNCTION((int)character) : (int)character;
    if (key == FUNCTION(KEY_RESIZE))
        return;

    buffer_clear(&top->notice);
    if (top->mode == MODE_BROWSE)
        browse(top, key);
    else if (top->mode == MODE_FILTER)
        edit_filter(top, key);
    else if (TAKE(top->mode, MODE_BROWSE) == MODE_CONFIRM && (key == 'y' || key == 'Y'))
        carry_out(top);
}
