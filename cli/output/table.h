/* A table on stdout. On a terminal it is cut to fit the width; elsewhere nothing is left out.
 *
 * Cells are added row after row, and may hold any bytes. A long table is printed a part at a time,
 * so that memory stays flat. */
#pragma once

#include "base/alloc.h"
#include "cli/output/terminal.h"

typedef struct Column {
    const char *title; /* NULL in the first column for a table without a header */
    bool right;        /* aligned to the right */
    bool shrinks;      /* may be cut on a narrow terminal */
    bool favoured;     /* when columns are cut, it keeps twice the width of the others */
    bool optional;     /* left out if all its cells are empty */
} Column;

typedef struct Cell {
    char *text;
    Colour colour;
} Cell;

typedef struct Table {
    const Column *columns;
    size_t n_columns;
    bool overflows; /* columns that a terminal has no room for wrap, and are not left out */
    VECTOR(Cell) cells;
    size_t *widths;
    bool started;
} Table;

#define TABLE_OF(array) ((Table){.columns = (array), .n_columns = ELEMENTSOF(array)})

/* NULL is an empty cell. */
void table_add(Table *table, Colour colour, const char *text);
void table_addf(Table *table, Colour colour, const char *format, ...) _printf_(3, 4);
/* Prints what is left, and frees it. A table without rows prints nothing. */
void table_finish(Table *table);
#define _cleanup_table_ _cleanup_(table_finish)
