/* Users' bytes, made safe for the place where they are shown. */
#pragma once

#include "base/buffer.h"

/* The size of the valid UTF-8 character at p, or 0. Non-characters count as invalid, as they do for
 * D-Bus. ret_code may be NULL. */
size_t utf8_decode(const char *p, size_t size, uint32_t *ret_code);
bool utf8_is_valid(const char *text, size_t size);
/* How many of its first bytes are printable ASCII, which needs no decoding. */
size_t text_plain_length(const char *text, size_t size);

/* Appends text with U+FFFD for each NUL and each byte that is not UTF-8. */
void text_append_utf8(Buffer *out, const char *text, size_t size);
/* Appends text on one line, with control characters and stray bytes as \n, \x1b or \u202e. */
void text_append_printable(Buffer *out, const char *text, size_t size);
/* Whether a shell takes the word as it is, within quotes or without. */
bool text_is_shell_safe(const char *word);
/* Appends one word for a POSIX shell, in single quotes if it needs them. */
void text_append_shell_word(Buffer *out, const char *word);

/* The position of a name in a NULL-terminated array, or -1. */
int text_index(const char *const *names, const char *name);

/* Finds the candidate that a mistyped word most likely meant. */
typedef struct Suggestion {
    const char *word;
    const char *best; /* NULL while no candidate is near enough */
    size_t distance;
} Suggestion;

void suggestion_consider(Suggestion *suggestion, const char *candidate);
