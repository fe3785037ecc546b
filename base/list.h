/* An intrusive, circular, doubly linked list. A zeroed Link is on no list; a head needs
 * list_init(). */
#pragma once

#include "base/macro.h"

typedef struct Link {
    struct Link *next, *prev;
} Link;

static inline void list_init(Link *head) {
    head->next = head->prev = head;
}

static inline bool list_is_empty(const Link *head) {
    return head->next == head;
}

static inline bool list_is_linked(const Link *link) {
    return link->next != NULL;
}

/* Adds link at the tail. Does nothing if it is on a list already. */
static inline void list_append(Link *head, Link *link) {
    if (list_is_linked(link))
        return;
    *link = (Link){.next = head, .prev = head->prev};
    head->prev->next = link;
    head->prev = link;
}

/* Adds link at the front. Does nothing if it is on a list already. */
static inline void list_prepend(Link *head, Link *link) {
    list_append(head->next, link);
}

/* Does nothing if link is on no list. */
static inline void list_remove(Link *link) {
    if (!list_is_linked(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    *link = (Link){0};
}

/* Moves all of `more` to the front of a list. */
static inline void list_splice_front(Link *head, Link *more) {
    if (list_is_empty(more))
        return;
    more->prev->next = head->next;
    head->next->prev = more->prev;
    head->next = more->next;
    head->next->prev = head;
    list_init(more);
}

static inline void *list_entry(const Link *head, Link *link, size_t offset) {
    return link == head ? NULL : (char *)link - offset;
}

/* Unlinks the first link and returns the object that holds it, or NULL. */
void *list_pop_entry(Link *head, size_t offset);

/* These order a list by a uint64_t that lies `key_offset` bytes from each link. The second moves
 * all of `more` into a list that is sorted. */
void list_sort(Link *head, ptrdiff_t key_offset);
void list_merge(Link *head, Link *more, ptrdiff_t key_offset);
#define LIST_KEY_OFFSET(type, member, key)                                                         \
    ((ptrdiff_t)offsetof(type, key) - (ptrdiff_t)offsetof(type, member))

#define LIST_FIRST(head, type, member)                                                             \
    ((type *)list_entry((head), (head)->next, offsetof(type, member)))
#define LIST_POP(head, type, member) ((type *)list_pop_entry((head), offsetof(type, member)))

/* The body may unlink or free the current item, but no other. */
#define LIST_FOREACH(item, head, type, member)                                                     \
    for (type *item = LIST_FIRST(head, type, member), *item##_next;                                \
         item && (item##_next = list_entry((head), item->member.next, offsetof(type, member)), 1); \
         item = item##_next)

/* Empties a list; each item is unlinked before the body sees it. */
#define LIST_DRAIN(item, head, type, member)                                                       \
    for (type * item; (item = LIST_POP(head, type, member));)
