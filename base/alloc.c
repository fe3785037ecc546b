#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>

void out_of_memory(void) {
    fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
    abort();
}

void *xcalloc(size_t n, size_t size) {
    void *p = calloc(n ? n : 1, size);
    if (!p)
        out_of_memory();
    return p;
}

char *xstrdup(const char *text) {
    char *copy = strdup(text);
    if (!copy)
        out_of_memory();
    return copy;
}

char *xasprintf(const char *format, ...) {
    char *text;
    va_list args;
    va_start(args, format);
    int r = vasprintf(&text, format, args);
    va_end(args);
    must(r);
    return text;
}

int array_reserve(void *array, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return 0;

    void *items;
    memcpy(&items, array, sizeof(items));
    size_t wanted = MAX(needed, *capacity * 2);
    items = reallocarray(items, wanted, item_size);
    if (!items)
        return -ENOMEM;

    memcpy(array, &items, sizeof(items));
    *capacity = wanted;
    return 0;
}
