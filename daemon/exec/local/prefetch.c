#include "daemon/exec/local/prefetch.h"

#include "daemon/exec/local/cores.h"
#include "daemon/exec/local/limits.h"
#include "daemon/exec/local/requests.h"
#include "daemon/exec/local/run.h"

/* The keeper recalls a prefetch group that has not moved for this many times `send-ahead`. */
#define STALL_FACTOR 5

/* Without the cpu controller a CPU limit needs a choice of cores, which cannot be made in advance.
 * The keeper can pass an affinity on from task to task, but not a cpuset. */
static bool keeper_can_hold(const Local *local, const Spec *spec) {
    return local->can_prefetch && (!spec->cpus_capped || local_has(local, CONTROLLER_CPU) ||
                                   (local->passes_cores && !local_has(local, CONTROLLER_CPUSET)));
}

bool local_can_prefetch(Executor *executor, const Spec *spec) {
    const Local *local = container_of(executor, Local, executor);
    return local->ready && local->config.settings->send_ahead > 0 && keeper_can_hold(local, spec);
}

bool prefetch_is_unsupported(const Local *local, const Attempt *attempt) {
    return attempt->prefetched && !keeper_can_hold(local, attempt->task->spec);
}

/* On the wire, "line" is the prefetch group, and "standby" marks a prefetched start. */
void prefetch_add_to_request(const Run *run, Dict *request) {
    if (run->attempt->prefetch_group > 0)
        dict_add_uint(request, "line", run->attempt->prefetch_group);
    if (run->attempt->prefetched)
        dict_add_uint(request, "standby", STALL_FACTOR * run->local->config.settings->send_ahead);
}

static void proceed(Run *run) {
    _cleanup_dict_ Dict request = {0};
    dict_add_text(&request, "op", KEEPER_PROCEED);
    dict_add_text(&request, "name", run->name);
    limits_choose_cores(run);
    limits_add_to_request(run, &request);
    if (run->local->channel)
        must(requests_queue_start(run->local, &request, NULL));
}

unsigned prefetch_control(Run *run, unsigned effects) {
    if (run->phase == PHASE_SENT && (effects & EFFECT_PROCEED))
        proceed(run);
    else if (run->phase == PHASE_SENT && (effects & EFFECT_RECALL))
        requests_queue(run->local, KEEPER_RECALL, run->name);
    return effects & ~(unsigned)(EFFECT_PROCEED | EFFECT_RECALL);
}

void prefetch_on_ended(Run *run, const Dict *state) {
    const char *name = dict_get_string(state, "successor");
    Run *successor = name ? run_find(run->local, name) : NULL;
    if (successor && successor->attempt && successor->phase == PHASE_SENT)
        cores_pass(run, successor);
}

void prefetch_on_recalled(Local *local, const Dict *message) {
    const char *name = dict_get_string(message, "name");
    Run *run = name ? run_find(local, name) : NULL;
    if (run && run->attempt && run->phase == PHASE_SENT)
        run_give_up(run);
}
