#include "base/buffer.h"

#include <stdio.h>

#include "base/alloc.h"

#define SMALLEST_CAPACITY 64

void buffer_clear(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

char *buffer_extend(Buffer *buffer, size_t size) {
    if (buffer->failed || size >= SIZE_MAX / 2 - buffer->size ||
        array_reserve(&buffer->data, &buffer->capacity,
                      MAX(buffer->size + size + 1, SMALLEST_CAPACITY), 1) < 0) {
        buffer->failed = true;
        return NULL;
    }

    char *added = buffer->data + buffer->size;
    buffer->size += size;
    added[size] = '\0';
    return added;
}

void buffer_append(Buffer *buffer, const void *data, size_t size) {
    char *added = buffer_extend(buffer, size);
    if (added && size > 0)
        memcpy(added, data, size);
}

void buffer_puts(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_putc(Buffer *buffer, char c) {
    buffer_append(buffer, &c, 1);
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list args) {
    char *text;
    int size = vasprintf(&text, format, args);
    if (size < 0) {
        buffer->failed = true;
        return;
    }
    buffer_append(buffer, text, (size_t)size);
    free(text);
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

void buffer_truncate(Buffer *buffer, size_t size) {
    if (size < buffer->size)
        buffer_erase(buffer, size, buffer->size - size);
}

void buffer_erase(Buffer *buffer, size_t offset, size_t size) {
    assert(offset + size <= buffer->size);
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data + offset, buffer->data + offset + size, buffer->size - offset + 1);
}

char *buffer_steal(Buffer *buffer) {
    char *text = buffer_extend(buffer, 0) ? TAKE_PTR(buffer->data) : NULL;
    buffer_clear(buffer);
    return text;
}
