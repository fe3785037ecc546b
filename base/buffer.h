/* A growing byte string, always followed by a NUL.
 *
 * An append that finds no memory sets `failed` and later ones do nothing, so a caller builds the
 * whole string and checks once. A zeroed Buffer is empty. */
#pragma once

#include <stdarg.h>

#include "base/macro.h"

typedef struct Buffer {
    char *data;
    size_t size, capacity;
    bool failed;
} Buffer;

void buffer_clear(Buffer *buffer);
#define _cleanup_buffer_ _cleanup_(buffer_clear)

/* Adds `size` bytes for the caller to fill, and returns them, or NULL. */
char *buffer_extend(Buffer *buffer, size_t size);
void buffer_append(Buffer *buffer, const void *data, size_t size);
void buffer_puts(Buffer *buffer, const char *text);
void buffer_putc(Buffer *buffer, char c);
void buffer_printf(Buffer *buffer, const char *format, ...) _printf_(2, 3);
void buffer_vprintf(Buffer *buffer, const char *format, va_list args) _printf_(2, 0);

/* Keeps the first `size` bytes, and the memory. */
void buffer_truncate(Buffer *buffer, size_t size);
/* Removes `size` bytes at `offset`. */
void buffer_erase(Buffer *buffer, size_t offset, size_t size);
/* Hands the string to the caller, who frees it. NULL if an append failed. */
char *buffer_steal(Buffer *buffer);

static inline const char *buffer_string(const Buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

static inline int buffer_status(const Buffer *buffer) {
    return buffer->failed ? -ENOMEM : 0;
}
