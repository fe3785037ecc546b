#include "cli/output/terminal.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <wchar.h>

#include "base/text.h"

#define USUAL_WIDTH 80

bool terminal_is_capable(int fd) {
    return isatty(fd) && !streq(getenv("TERM") ?: "", "dumb");
}

bool terminal_is_utf8(void) {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < ELEMENTSOF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value)
            return strcasestr(value, "UTF-8") || strcasestr(value, "UTF8");
    }
    return false;
}

size_t terminal_width(int fd) {
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return SIZE_MAX;
    return size.ws_col ?: USUAL_WIDTH;
}

static bool wants_colour(int fd) {
    static bool known[STDERR_FILENO + 1], wanted[STDERR_FILENO + 1];
    assert(fd >= 0 && fd <= STDERR_FILENO);
    if (!known[fd])
        wanted[fd] = terminal_is_capable(fd) && !*(getenv("NO_COLOR") ?: "");
    known[fd] = true;
    return wanted[fd];
}

const char *colour_on(int fd, Colour colour) {
    static const char *const sequences[] = {
        [COLOUR_NONE] = "",         [COLOUR_BOLD] = "\033[1m",     [COLOUR_DIM] = "\033[2m",
        [COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m",   [COLOUR_YELLOW] = "\033[33m",
        [COLOUR_BLUE] = "\033[34m", [COLOUR_MAGENTA] = "\033[35m", [COLOUR_CYAN] = "\033[36m",
    };
    return wants_colour(fd) ? sequences[colour] : "";
}

const char *colour_off(int fd) {
    return wants_colour(fd) ? "\033[0m" : "";
}

/* The locale is loaded only for the first character that needs it, as loading is slow. */
static size_t character_width(uint32_t code) {
    static locale_t utf8;
    if (code < 0x300 || (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL))))
        return 1;
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

/* The size in bytes of the longest prefix of text that takes at most `most` columns. */
static size_t measure(const char *text, size_t most, size_t *ret_width) {
    size_t size = strlen(text), at = text_plain_length(text, MIN(size, most)), width = at;
    while (at < size) {
        uint32_t code = '?';
        size_t length = utf8_decode(text + at, size - at, &code), more = character_width(code);
        if (width + more > most)
            break;
        width += more;
        at += MAX(length, 1);
    }
    *ret_width = width;
    return at;
}

size_t text_width(const char *text) {
    size_t width;
    measure(text, SIZE_MAX, &width);
    return width;
}

size_t text_append_fitted(Buffer *out, const char *text, size_t width) {
    size_t taken;
    if (text[measure(text, width, &taken)] == '\0') {
        buffer_puts(out, text);
        return taken;
    }
    if (width == 0)
        return 0;
    buffer_append(out, text, measure(text, width - 1, &taken));
    buffer_puts(out, terminal_is_utf8() ? "…" : "~");
    return taken + 1;
}
