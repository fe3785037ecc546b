#include "stamp/fingerprint.h"

#include "base/alloc.h"

#define MOST_DIFFERENCES 5
#define LONGEST_LABEL_SHOWN 300

void fingerprint_add(Buffer *fingerprint, const char *label, Digest digest) {
    buffer_puts(fingerprint, digest_text(digest).text);
    string_list_add(fingerprint, label);
    must(buffer_status(fingerprint));
}

static const char *label_of(const char *item) {
    return item + strnlen(item, 2 * sizeof(Digest));
}

bool fingerprint_has(const StringSet *fingerprint, const char *label, Digest digest) {
    _cleanup_free_ char *item = xasprintf("%s%s", digest_text(digest).text, label);
    return string_set_has(fingerprint, item);
}

static int compare_items(const void *a, const void *b) {
    const char *x = *(char *const *)a, *y = *(char *const *)b;
    return strcmp(label_of(x), label_of(y)) ?: strcmp(x, y);
}

static char **sorted(StringList fingerprint) {
    char **items = string_list_to_strv(fingerprint);
    if (!items)
        out_of_memory();
    qsort(items, string_list_count(fingerprint), sizeof(char *), compare_items);
    return items;
}

void fingerprint_compare(StringList before, StringList after, Buffer *differences) {
    _cleanup_free_ char **old_items = sorted(before), **new_items = sorted(after);
    size_t n = 0;
    for (char **old = old_items, **new = new_items; *old || *new;) {
        int order = !*old ? 1 : !*new ? -1 : strcmp(label_of(*old), label_of(*new));
        if ((order != 0 || !streq(*old, *new)) && n++ < MOST_DIFFERENCES)
            buffer_printf(differences, "%.*s %s%c", LONGEST_LABEL_SHOWN,
                          label_of(order < 0 ? *old : *new),
                          order < 0   ? "is gone"
                          : order > 0 ? "is new"
                                      : "changed",
                          '\0');
        old += order <= 0;
        new += order >= 0;
    }
    if (n > MOST_DIFFERENCES)
        buffer_printf(differences, "and %zu more%c", n - MOST_DIFFERENCES, '\0');
    must(buffer_status(differences));
}
