#include "base/list.h"

void *list_pop_entry(Link *head, size_t offset) {
    Link *first = head->next;
    if (first == head)
        return NULL;
    list_remove(first);
    return (char *)first - offset;
}
