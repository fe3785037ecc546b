#include "cli/top/paint.h"

#include <langinfo.h>
#include <locale.h>

#include "cli/output/excerpt.h"

#define ESCAPE_DELAY_MS 50

static SCREEN *screen;
static bool is_utf8, has_colour;

bool paint_begin(void) {
    /* Over ssh, the locale that is named is often not installed. */
    if (!setlocale(LC_CTYPE, "") && terminal_is_utf8())
        setlocale(LC_CTYPE, "C.UTF-8");
    is_utf8 = streq(nl_langinfo(CODESET), "UTF-8");
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return false;

    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    has_colour = has_colors() && !*(getenv("NO_COLOR") ?: "") && start_color() == OK;
    short background = has_colour && use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (short colour = COLOUR_RED; has_colour && colour <= COLOUR_CYAN; colour++)
        init_pair(colour, (short)(COLOR_RED + colour - COLOUR_RED), background);
    return true;
}

void paint_end(void) {
    endwin();
    delscreen(TAKE_PTR(screen));
}

attr_t paint_colour(Colour colour) {
    if (colour >= COLOUR_RED)
        return has_colour ? COLOR_PAIR(colour) : A_NORMAL;
    return colour == COLOUR_BOLD ? A_BOLD : colour == COLOUR_DIM ? A_DIM : A_NORMAL;
}

const char *glyph(const char *unicode, const char *ascii) {
    return is_utf8 ? unicode : ascii;
}

/* The last column stays empty, as writing there would move the cursor to the next line. */
static int room(void) {
    return MAX(COLS - 1 - getcurx(stdscr), 0);
}

static char *fit(const char *text, int width) {
    _cleanup_free_ char *copy = xstrdup(text ?: "");
    for (char *p = copy; !is_utf8 && *p; p++)
        if ((unsigned char)*p > '\x7f')
            *p = '?';
    return text_excerpt(copy, (size_t)width);
}

void paint_cell(attr_t style, int width, const char *text) {
    int columns = MIN(abs(width), room());
    _cleanup_free_ char *shown = fit(text, columns);
    int padding = columns - (int)text_width(shown);
    attrset(style);
    printw("%*s%s%*s", width < 0 ? padding : 0, "", shown, width < 0 ? 0 : padding, "");
}

void paint(attr_t style, const char *format, ...) {
    _cleanup_buffer_ Buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    _cleanup_free_ char *shown = fit(text.data, room());
    attrset(style);
    addstr(shown);
}

static void repeat(attr_t style, int count, const char *character) {
    attrset(style);
    for (count = MIN(count, room()); count > 0; count--)
        addstr(character);
}

void paint_rest(attr_t style, const char *filler) {
    repeat(style, COLS, filler);
}

static int cells(double share, int width) {
    return (int)(MAX(MIN(share, 1), 0) * width + 0.5);
}

void paint_bar(int width, Colour colour, double used, double reserved) {
    int full = cells(used, width), held = MAX(cells(reserved, width), full);
    repeat(paint_colour(colour), full, glyph("█", "#"));
    repeat(paint_colour(colour), held - full, glyph("░", "-"));
    repeat(A_DIM, width - held, glyph("·", "."));
}
