#include "daemon/exec/local/prefetch.h"

#include "daemon/exec/local/requests.h"
#include "daemon/exec/local/run.h"

/* The keeper recalls a prefetch group that has not moved for this many times `send-ahead`. */
#define STALL_FACTOR 5

/* Without the cpu controller a CPU limit needs a choice of cores, which cannot be made in
 * advance. */
bool local_can_prefetch(Executor *executor, const Spec *spec) {
    const Local *local = container_of(executor, Local, executor);
    return local->ready && local->can_prefetch && local->config.settings->send_ahead > 0 &&
           (!spec->cpus_capped ||
            controllers_have(local->cgroup_root->controllers, CONTROLLER_CPU));
}

bool prefetch_is_unsupported(const Local *local, const Attempt *attempt) {
    return attempt->prefetched && !local->can_prefetch;
}

/* On the wire, "line" is the prefetch group, and "standby" marks a prefetched start. */
void prefetch_add_to_request(const Run *run, Dict *request) {
    if (run->attempt->prefetch_group > 0)
        dict_add_uint(request, "line", run->attempt->prefetch_group);
    if (run->attempt->prefetched)
        dict_add_uint(request, "standby", STALL_FACTOR * run->local->config.settings->send_ahead);
}

unsigned prefetch_control(Run *run, unsigned effects) {
    if (run->phase == PHASE_SENT && (effects & (EFFECT_PROCEED | EFFECT_RECALL)))
        requests_queue(run->local, effects & EFFECT_PROCEED ? KEEPER_PROCEED : KEEPER_RECALL,
                       run->name);
    return effects & ~(unsigned)(EFFECT_PROCEED | EFFECT_RECALL);
}

void prefetch_on_recalled(Local *local, const Dict *message) {
    const char *name = dict_get_string(message, "name");
    Run *run = name ? run_find(local, name) : NULL;
    if (run && run->attempt && run->phase == PHASE_SENT)
        run_give_up(run);
}
