#include "stamp/string-set.h"

#include "base/alloc.h"

static int compare_items(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

StringSet string_set_of(StringList list) {
    StringSet set = {.items = string_list_to_strv(list)};
    if (!set.items)
        out_of_memory();
    size_t n = string_list_count(list);
    qsort(set.items, n, sizeof(char *), compare_items);
    for (size_t i = 0; i < n; i++)
        if (set.n == 0 || !streq(set.items[i], set.items[set.n - 1]))
            set.items[set.n++] = set.items[i];
    return set;
}

void string_set_clear(StringSet *set) {
    free(set->items);
}

/* The first item that does not sort before the text; or NULL. */
static const char *lower_bound(const StringSet *set, const char *text) {
    size_t low = 0;
    for (size_t high = set->n; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(set->items[middle], text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->n ? set->items[low] : NULL;
}

bool string_set_has(const StringSet *set, const char *text) {
    return streq_or_null(lower_bound(set, text), text);
}

bool string_set_has_prefix(const StringSet *set, const char *prefix) {
    const char *item = lower_bound(set, prefix);
    return item && startswith(item, prefix);
}
