/* What a terminal can show: colour, and a width. */
#pragma once

#include "base/buffer.h"

typedef enum Colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_BLUE,
    COLOUR_MAGENTA,
    COLOUR_CYAN,
} Colour;

/* Whether fd is a terminal that understands escape sequences. */
bool terminal_is_capable(int fd);
/* Whether the user's locale is UTF-8. */
bool terminal_is_utf8(void);
/* In columns; SIZE_MAX if fd is no terminal. */
size_t terminal_width(int fd);

/* Empty unless fd, which is stdout or stderr, is a capable terminal and NO_COLOR is unset. */
const char *colour_on(int fd, Colour colour);
const char *colour_off(int fd);

/* The columns that printable UTF-8 takes. */
size_t text_width(const char *text);
/* Appends as much of it as fits, with a mark where it was cut. Returns the columns taken. */
size_t text_append_fitted(Buffer *out, const char *text, size_t width);
