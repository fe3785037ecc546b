#include "base/text.h"

#include <ctype.h>

#define LONGEST_SUGGESTED 48

size_t utf8_decode(const char *p, size_t size, uint32_t *ret_code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (size == 0)
        return 0;

    uint32_t code = (unsigned char)p[0];
    size_t length = code < 0x80 ? 1 : code < 0xc0 ? 0 : code < 0xe0 ? 2 : code < 0xf0 ? 3 : 4;
    if (length == 0 || length > size || code >= 0xf8)
        return 0;
    if (length > 1)
        code &= 0xffU >> (length + 1);
    for (size_t i = 1; i < length; i++) {
        if (((unsigned char)p[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | ((unsigned char)p[i] & 0x3f);
    }

    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool noncharacter = (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe;
    if (code < smallest[length] || code > 0x10ffff || surrogate || noncharacter)
        return 0;
    if (ret_code)
        *ret_code = code;
    return length;
}

size_t text_plain_length(const char *text, size_t size) {
    size_t n = 0;
    while (n < size && text[n] >= ' ' && text[n] <= '~')
        n++;
    return n;
}

bool utf8_is_valid(const char *text, size_t size) {
    for (size_t at = text_plain_length(text, size), n; at < size; at += n)
        if (text[at] == '\0' || (n = utf8_decode(text + at, size - at, NULL)) == 0)
            return false;
    return true;
}

void text_append_utf8(Buffer *out, const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        size_t n = text_plain_length(text + at, size - at);
        if (n == 0 && text[at])
            n = utf8_decode(text + at, size - at, NULL);
        if (n > 0)
            buffer_append(out, text + at, n);
        else
            buffer_puts(out, "\xef\xbf\xbd");
        at += MAX(n, 1);
    }
}

/* C1 controls, line separators, and the marks that reorder what a terminal shows. */
static bool is_wide_control(uint32_t code) {
    return (code >= 0x80 && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void text_append_printable(Buffer *out, const char *text, size_t size) {
    for (size_t at = 0; at < size;) {
        size_t n = text_plain_length(text + at, size - at);
        uint32_t code = n > 0 ? ' ' : 0;
        if (n == 0)
            n = utf8_decode(text + at, size - at, &code);
        if (code == '\n')
            buffer_puts(out, "\\n");
        else if (code == '\t')
            buffer_puts(out, "\\t");
        else if (code < ' ' || code == 0x7f)
            buffer_printf(out, "\\x%02x", (unsigned char)text[at]);
        else if (is_wide_control(code))
            buffer_printf(out, "\\u%04x", code);
        else
            buffer_append(out, text + at, n);
        at += MAX(n, 1);
    }
}

bool text_is_shell_safe(const char *word) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                               "0123456789_-+./:=@%,";
    return *word && word[strspn(word, safe)] == '\0';
}

void text_append_shell_word(Buffer *out, const char *word) {
    if (text_is_shell_safe(word)) {
        buffer_puts(out, word);
        return;
    }
    buffer_putc(out, '\'');
    for (const char *p = word; *p; p++) {
        if (*p == '\'')
            buffer_puts(out, "'\\''");
        else
            buffer_putc(out, *p);
    }
    buffer_putc(out, '\'');
}

int text_index(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (streq(names[i], name))
            return i;
    return -1;
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours each count one. */
static size_t edit_distance(const char *a, size_t n, const char *b, size_t m) {
    uint8_t d[LONGEST_SUGGESTED + 1][LONGEST_SUGGESTED + 1] = {0};
    for (size_t i = 0; i <= n; i++)
        for (size_t j = 0; j <= m; j++) {
            if (i == 0 || j == 0) {
                d[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(d[i - 1][j], d[i][j - 1]) + 1;
            best = MIN(best, d[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, d[i - 2][j - 2] + 1);
            d[i][j] = (uint8_t)best;
        }
    return d[n][m];
}

void suggestion_consider(Suggestion *suggestion, const char *candidate) {
    const char *word = suggestion->word;
    size_t n = strlen(word), m = strlen(candidate);
    if (n > LONGEST_SUGGESTED || m > LONGEST_SUGGESTED)
        return;

    size_t allowed = n < 5 ? 1 : 2;
    size_t distance = edit_distance(word, n, candidate, m);
    bool is_prefix = MIN(n, m) >= 3 && strncmp(word, candidate, MIN(n, m)) == 0;
    if ((distance <= allowed || is_prefix) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
