/* Text and bars on the ncurses screen. Text may hold any bytes, and never wraps. */
#pragma once

#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "cli/output/terminal.h"

/* Takes over the terminal; false if ncurses does not know it. */
bool paint_begin(void);
void paint_end(void);

attr_t paint_colour(Colour colour);
/* Fills `width` columns from the cursor: aligned to the right if it is negative. */
void paint_cell(attr_t style, int width, const char *text);
/* As much as fits on the line. */
void paint(attr_t style, const char *format, ...) _printf_(2, 3);
/* Fills the rest of the line. */
void paint_rest(attr_t style, const char *filler);
/* `used` and `reserved` are shares from 0 to 1. */
void paint_bar(int width, Colour colour, double used, double reserved);
/* The first in a UTF-8 locale, else the second. */
const char *glyph(const char *unicode, const char *ascii);
