#include "daemon/model/rules.h"

const char *const preempt_mode_names[PREEMPT_MODE_COUNT + 1] = {
    [PREEMPT_NEVER] = "no",
    [PREEMPT_REQUEUE] = "requeue",
    [PREEMPT_FREEZE] = "freeze",
};

bool id_list_contains(const IdList *members, id_t id) {
    for (size_t i = 0; i < members->n; i++)
        if (members->items[i] == id)
            return true;
    return false;
}

void rules_clear(Rules *rules) {
    for (size_t i = 0; i < rules->queues.n; i++) {
        free(rules->queues.items[i].name);
        free(rules->queues.items[i].users.items);
        free(rules->queues.items[i].groups.items);
    }
    for (size_t i = 0; i < rules->groups.n; i++) {
        free(rules->groups.items[i].name);
        free(rules->groups.items[i].users.items);
    }
    VECTOR_CLEAR(&rules->queues);
    VECTOR_CLEAR(&rules->groups);
}
