/* Cells of CSV on stdout. Users' text stays text: in a spreadsheet, and on a terminal. */
#pragma once

#include "base/macro.h"

/* Prints a cell, after a comma unless it is the first of its row. */
void csv_print_cell(const char *text, bool first, bool on_terminal);
