/* An intrusive binary heap whose items can be removed or moved from anywhere. */
#pragma once

#include "base/alloc.h"

typedef struct HeapNode {
    size_t position; /* counts from 1; 0 when on no heap */
} HeapNode;

typedef struct Heap {
    VECTOR(HeapNode *) nodes;
    bool (*before)(const HeapNode *a, const HeapNode *b);
} Heap;

void heap_clear(Heap *heap);

/* Adds the node, or moves it to where its changed key belongs. */
void heap_put(Heap *heap, HeapNode *node);
/* Does nothing if the node is on no heap. */
void heap_remove(Heap *heap, HeapNode *node);

static inline HeapNode *heap_top(const Heap *heap) {
    return heap->nodes.n > 0 ? heap->nodes.items[0] : NULL;
}
