#include "cli/output/table.h"

#include <stdio.h>

#include "base/text.h"

#define ROWS_AT_ONCE 2000
#define GAP 2
#define NARROWEST 8
/* When stdout is no terminal, columns are padded to at most this. A longer cell shifts only the
 * rest of its own row. */
#define WIDEST_PADDED 60

static void measure(Table *table) {
    for (size_t i = 0; i < table->cells.n; i++) {
        size_t column = i % table->n_columns;
        if (!table->started || table->widths[column] > 0)
            table->widths[column] =
                MAX(table->widths[column], text_width(table->cells.items[i].text));
    }
    /* An empty optional column is dropped only if these are all the rows: later ones might fill
     * it. */
    bool is_whole = !table->started && table->cells.n < ROWS_AT_ONCE * table->n_columns;
    for (size_t i = 0; i < table->n_columns; i++)
        if (table->widths[i] > 0 || !table->columns[i].optional || !is_whole)
            table->widths[i] = MAX(table->widths[i], text_width(table->columns[i].title ?: " "));
}

static size_t total_width(const Table *table) {
    size_t total = 0;
    for (size_t i = 0; i < table->n_columns; i++)
        total += table->widths[i] > 0 ? table->widths[i] + GAP : 0;
    return saturating_sub(total, GAP);
}

/* Narrows the table to `room`, one character at a time from the widest column that may shrink. */
static void fit(Table *table, size_t room) {
    for (size_t i = 0; i < table->n_columns; i++)
        if (table->columns[i].shrinks)
            table->widths[i] = MIN(table->widths[i], room == SIZE_MAX ? WIDEST_PADDED : room);

    while (total_width(table) > room) {
        size_t *widest = NULL, most = 0;
        for (size_t i = 0; i < table->n_columns; i++) {
            size_t weighed = table->widths[i] * (table->columns[i].favoured ? 1 : 2);
            if (table->columns[i].shrinks && table->widths[i] > NARROWEST && weighed > most) {
                widest = &table->widths[i];
                most = weighed;
            }
        }
        if (!widest)
            return;
        --*widest;
    }
}

static void print_row(const Table *table, const Cell *cells, size_t room) {
    _cleanup_buffer_ Buffer line = {0};
    size_t at = 0, start = 0;
    for (size_t i = 0; i < table->n_columns; i++) {
        const Cell *cell = &cells[i];
        size_t width = table->widths[i], needed = text_width(cell->text);
        if (width == 0)
            continue;

        size_t from = start + (table->columns[i].right ? saturating_sub(width, needed) : 0);
        from = MAX(from, at > 0 ? at + GAP : 0);
        start += width + GAP;
        if (needed == 0 || from >= room)
            continue;
        for (; at < from; at++)
            buffer_putc(&line, ' ');
        buffer_puts(&line, colour_on(STDOUT_FILENO, cell->colour));
        at = from + text_append_fitted(&line, cell->text,
                                       room == SIZE_MAX ? room : MIN(width, room - from));
        buffer_puts(&line, cell->colour == COLOUR_NONE ? "" : colour_off(STDOUT_FILENO));
    }
    puts(buffer_string(&line));
}

static void flush(Table *table) {
    assert(table->cells.n % table->n_columns == 0);
    size_t room = terminal_width(STDOUT_FILENO);
    table->widths = table->widths ?: xcalloc(table->n_columns, sizeof(size_t));
    measure(table);
    fit(table, room);
    if (table->overflows)
        room = MAX(room, total_width(table));

    _cleanup_free_ Cell *header = xcalloc(table->n_columns, sizeof(Cell));
    for (size_t i = 0; i < table->n_columns; i++)
        header[i] = (Cell){(char *)table->columns[i].title, COLOUR_BOLD};
    if (!table->started && table->columns[0].title)
        print_row(table, header, room);
    table->started = true;

    for (size_t i = 0; i < table->cells.n; i += table->n_columns)
        print_row(table, table->cells.items + i, room);
    while (table->cells.n > 0)
        free(table->cells.items[--table->cells.n].text);
}

void table_add(Table *table, Colour colour, const char *text) {
    Buffer printable = {0};
    buffer_puts(&printable, "");
    text_append_printable(&printable, text, text ? strlen(text) : 0);
    must(buffer_status(&printable));
    VECTOR_PUSH(&table->cells, (Cell){printable.data, colour});
    if (table->cells.n == ROWS_AT_ONCE * table->n_columns)
        flush(table);
}

void table_addf(Table *table, Colour colour, const char *format, ...) {
    _cleanup_buffer_ Buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    table_add(table, colour, buffer_string(&text));
}

void table_finish(Table *table) {
    if (table->cells.n > 0)
        flush(table);
    VECTOR_CLEAR(&table->cells);
    free(TAKE_PTR(table->widths));
}
