/* Allocation that cannot fail, and growing arrays.
 *
 * The x*() functions and VECTOR_PUSH() abort when memory runs out. That suits the daemon, whose
 * state is all in the store, and the CLI. The library and the keeper use array_reserve(). */
#pragma once

#include "base/macro.h"

_Noreturn void out_of_memory(void);

void *xcalloc(size_t n, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) _printf_(1, 2) __attribute__((returns_nonnull));

#define xnew(type) ((type *)xcalloc(1, sizeof(type)))

/* Aborts if r, the result of a function that fails only for want of memory, is an error. */
static inline void must(int r) {
    if (r < 0)
        out_of_memory();
}

/* Makes room for `needed` items in the array that `array` points to. Returns 0 or -ENOMEM. */
int array_reserve(void *array, size_t *capacity, size_t needed, size_t item_size);

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t n, capacity;                                                                        \
    }

#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        __auto_type v_ = (vector);                                                                 \
        must(array_reserve(&v_->items, &v_->capacity, v_->n + 1, sizeof(*v_->items)));             \
        v_->items[v_->n] = (__VA_ARGS__);                                                          \
        v_->n++;                                                                                   \
    } while (0)

#define VECTOR_CLEAR(vector)                                                                       \
    do {                                                                                           \
        free((vector)->items);                                                                     \
        memset((vector), 0, sizeof(*(vector)));                                                    \
    } while (0)

/* Frees a local vector, whose first member is its array. */
#define _cleanup_vector_ _cleanup_(freep)
