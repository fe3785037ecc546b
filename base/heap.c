#include "base/heap.h"

void heap_clear(Heap *heap) {
    VECTOR_CLEAR(&heap->nodes);
}

static HeapNode *node_at(const Heap *heap, size_t position) {
    return heap->nodes.items[position - 1];
}

static void place(Heap *heap, HeapNode *node, size_t position) {
    heap->nodes.items[position - 1] = node;
    node->position = position;
}

static void sift(Heap *heap, HeapNode *node, size_t at) {
    for (; at > 1 && heap->before(node, node_at(heap, at / 2)); at /= 2)
        place(heap, node_at(heap, at / 2), at);

    for (size_t child; (child = at * 2) <= heap->nodes.n; at = child) {
        if (child < heap->nodes.n && heap->before(node_at(heap, child + 1), node_at(heap, child)))
            child++;
        if (!heap->before(node_at(heap, child), node))
            break;
        place(heap, node_at(heap, child), at);
    }
    place(heap, node, at);
}

void heap_put(Heap *heap, HeapNode *node) {
    if (node->position == 0) {
        VECTOR_PUSH(&heap->nodes, node);
        node->position = heap->nodes.n;
    }
    sift(heap, node, node->position);
}

void heap_remove(Heap *heap, HeapNode *node) {
    size_t at = TAKE(node->position, 0);
    if (at == 0)
        return;

    HeapNode *last = heap->nodes.items[--heap->nodes.n];
    if (last != node)
        sift(heap, last, at);
}
