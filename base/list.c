#include "base/list.h"

#include "base/alloc.h"

void *list_pop_entry(Link *head, size_t offset) {
    Link *first = head->next;
    if (first == head)
        return NULL;
    list_remove(first);
    return (char *)first - offset;
}

static uint64_t key_of(const Link *link, ptrdiff_t key_offset) {
    return *(const uint64_t *)((const char *)link + key_offset);
}

static int compare_links(const void *a, const void *b, void *key_offset) {
    ptrdiff_t offset = *(ptrdiff_t *)key_offset;
    return CMP(key_of(*(Link *const *)a, offset), key_of(*(Link *const *)b, offset));
}

void list_sort(Link *head, ptrdiff_t key_offset) {
    _cleanup_vector_ VECTOR(Link *) links = {0};
    for (Link *link; (link = list_pop_entry(head, 0));)
        VECTOR_PUSH(&links, link);
    if (links.n > 1)
        qsort_r(links.items, links.n, sizeof(Link *), compare_links, &key_offset);
    for (size_t i = 0; i < links.n; i++)
        list_append(head, links.items[i]);
}

/* It searches from both ends at once, as what is merged tends to be older or newer than the rest.
 */
void list_merge(Link *head, Link *more, ptrdiff_t key_offset) {
    list_sort(more, key_offset);
    Link *front = head->next;
    for (Link *link; (link = list_pop_entry(more, 0));) {
        uint64_t key = key_of(link, key_offset);
        for (Link *back = head; front != head && key_of(front, key_offset) <= key;
             back = back->prev) {
            if (key_of(back->prev, key_offset) <= key) {
                front = back;
                break;
            }
            front = front->next;
        }
        list_append(front, link);
    }
}
