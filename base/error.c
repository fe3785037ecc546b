#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

/* A message that is too long loses its end. */
static void append(Error *error, const char *text) {
    size_t used = strlen(error->message);
    size_t n = strnlen(text, sizeof(error->message) - used - 1);
    *(char *)mempcpy(error->message + used, text, n) = '\0';
}

void error_format(Error *error, ErrorKind kind, int cause, const char *format, ...) {
    if (!error)
        return;

    Error fresh = {.kind = kind};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof(fresh.message), format, args);
    va_end(args);

    if (cause != 0) {
        append(&fresh, ": ");
        append(&fresh, strerror(cause));
    }
    *error = fresh;
}

void error_prefix(Error *error, const char *format, ...) {
    if (!error)
        return;

    Error fresh = {.kind = error->kind};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof(fresh.message), format, args);
    va_end(args);

    append(&fresh, error->message);
    *error = fresh;
}
