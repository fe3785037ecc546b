#include "daemon/exec/local/user-cgroups.h"

#include <search.h>
#include <stdio.h>

#include "base/log.h"
#include "cgroup/oom.h"
#include "daemon/model/lookup.h"

/* Counting the reservations visits every run, so a fast sweep must not cause it at each start. */
#define RECOUNT_INTERVAL (50 * USEC_PER_MSEC)
/* What a user's tasks weigh if they reserved no CPU, in thousandths of one. */
#define LEAST_CPUS 50
/* A user gets this fraction of the machine's processes, as logind gives their logins. */
#define PIDS_DIVISOR 3

/* CPUs in thousandths, and bytes. */
typedef struct Share {
    uint64_t cpus, memory;
} Share;

/* No cgroup has this, so it differs from whatever is wanted. */
#define SHARE_UNKNOWN ((Share){UINT64_MAX, UINT64_MAX})

struct UserCgroup {
    AttemptName name; /* first, as the tree's key */
    Local *local;
    uid_t uid;
    bool preemptible;
    uint64_t root_identity; /* of the cgroup root in which it is set up; or 0 */
    Share reserved;         /* by its running tasks, at the last count */
    Share cap, protection;  /* as last written */

    uint64_t n_ooms, n_pool_ooms; /* see oom_count(); when last read */
    usec_t reached_cap_at;        /* monotonic: when `n_ooms` was last seen to rise; or 0 */
    Link link;
};

/* Lowering memory.max waits for reclaim, so a worker thread writes the caps. */
typedef struct CapChange {
    char *folder;
    Share cap;
    unsigned controllers;
    int result;
} CapChange;

static bool share_equal(Share a, Share b) {
    return a.cpus == b.cpus && a.memory == b.memory;
}

static Cgroup cgroup_of(const UserCgroup *user_cgroup) {
    return cgroup_at(user_cgroup->local->root->proctrack.fd, user_cgroup->name.text);
}

AttemptName user_cgroup_name(uid_t uid, bool preemptible) {
    AttemptName name;
    snprintf(name.text, sizeof(name.text), "%s%u",
             preemptible ? PREEMPTIBLE_CGROUP_PREFIX : USER_CGROUP_PREFIX, (unsigned)uid);
    return name;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

UserCgroup *user_cgroup_get(Local *local, uid_t uid, bool preemptible) {
    AttemptName name = user_cgroup_name(uid, preemptible);
    UserCgroup **found = tfind(name.text, &local->user_cgroups_by_name, compare_names);
    if (found)
        return *found;

    UserCgroup *user_cgroup = xnew(UserCgroup);
    *user_cgroup =
        (UserCgroup){.name = name, .local = local, .uid = uid, .preemptible = preemptible};
    if (!tsearch(user_cgroup, &local->user_cgroups_by_name, compare_names))
        out_of_memory();
    list_append(&local->user_cgroups, &user_cgroup->link);
    return user_cgroup;
}

UserCgroup *user_cgroup_of(Local *local, const Attempt *attempt) {
    const char *parent = dict_get_string(&attempt->handle, "parent");
    if (!parent)
        return NULL;
    return user_cgroup_get(local, attempt->uid,
                           startswith(parent, PREEMPTIBLE_CGROUP_PREFIX) != NULL);
}

void user_cgroups_free(Local *local) {
    timer_stop(&local->recount_timer);
    tdestroy(TAKE_PTR(local->user_cgroups_by_name), free);
    list_init(&local->user_cgroups);
}

/* A cap that was lowered under running tasks takes hold as they end, so that it kills none which
 * keeps to its reservation. */
static Share wanted_cap(const UserCgroup *user_cgroup) {
    const CapAmounts *cap =
        &core_owner(user_cgroup->local->config.core, user_cgroup->uid)->cap.limit;
    uint64_t cpus = cap->of[RESOURCE_CPUS], memory = cap->of[RESOURCE_MEMORY];
    /* Borrowers get what they reserved. Those that reserved no memory must not get all of it. */
    if (user_cgroup->preemptible)
        return (Share){.memory = memory > 0 ? memory + user_cgroup->reserved.memory : 0};
    return (Share){cpus > 0 ? MAX(cpus, user_cgroup->reserved.cpus) : 0,
                   memory > 0 ? MAX(memory, user_cgroup->reserved.memory) : 0};
}

static void log_failure(const char *cgroup, int r) {
    if (r < 0 && r != -ENOENT && r != -ENODEV)
        log_warning("cannot change the limits of cgroup %s: %s", cgroup, strerror(-r));
}

static void write_cap(void *userdata) {
    CapChange *change = userdata;
    change->result = cgroup_cap(cgroup_at(AT_FDCWD, change->folder), change->cap.cpus,
                                change->cap.memory, change->controllers);
}

static void on_cap_written(void *userdata) {
    CapChange *change = userdata;
    log_failure(change->folder, change->result);
    free(change->folder);
    free(change);
}

/* Whether memory.max can be written without waiting, as that much is not in use. */
static bool has_room_below(Cgroup cgroup, uint64_t memory) {
    uint64_t used = 0;
    (void)cgroup_read_number(cgroup, "memory.current", &used);
    return memory == 0 || used <= memory;
}

/* Where it can, it writes the cap at once, so that a task which starts next has it. The thread
 * writes it in any case, as it may still have an older one to write. */
static int apply_cap(UserCgroup *user_cgroup) {
    const TaskRoot *root = user_cgroup->local->root;
    Share cap = wanted_cap(user_cgroup);
    if (share_equal(cap, user_cgroup->cap))
        return 0;
    int r = has_room_below(cgroup_of(user_cgroup), cap.memory)
                ? cgroup_cap(cgroup_of(user_cgroup), cap.cpus, cap.memory, root->controllers)
                : 0;
    if (r < 0)
        return r;

    user_cgroup->cap = cap;
    CapChange *change = xnew(CapChange);
    *change = (CapChange){.folder = xasprintf("%s/%s", root->tasks_folder, user_cgroup->name.text),
                          .cap = cap,
                          .controllers = root->controllers};
    workers_run(user_cgroup->local->modifier, write_cap, on_cap_written, change);
    return 0;
}

static int apply_protection(UserCgroup *user_cgroup) {
    const Local *local = user_cgroup->local;
    Share wanted = user_cgroup->reserved;
    if (!user_cgroup->preemptible)
        wanted.cpus = MAX(wanted.cpus, LEAST_CPUS);
    if (share_equal(wanted, user_cgroup->protection))
        return 0;
    int r = cgroup_protect(cgroup_of(user_cgroup), wanted.cpus,
                           local->config.core->machine.total.of[RESOURCE_CPUS], wanted.memory,
                           local->root->controllers);
    if (r >= 0)
        user_cgroup->protection = wanted;
    return r;
}

/* Each task has a limit of its own, but nothing bounds the number of tasks that reserve nothing. */
static int cap_pids(Cgroup cgroup) {
    Cgroup kernel = cgroup_at(AT_FDCWD, "/proc/sys/kernel");
    uint64_t pids, threads;
    if (cgroup_read_number(kernel, "pid_max", &pids) < 0 ||
        cgroup_read_number(kernel, "threads-max", &threads) < 0)
        return 0;
    return cgroup_limit(cgroup, &(CgroupLimits){.pids = MIN(pids, threads) / PIDS_DIVISOR},
                        1U << CONTROLLER_PIDS);
}

static bool is_set_up(const UserCgroup *user_cgroup) {
    return user_cgroup->root_identity == user_cgroup->local->root->identity;
}

/* The cgroup may be there already, from an earlier daemon. */
static int set_up(UserCgroup *user_cgroup) {
    const TaskRoot *root = user_cgroup->local->root;
    Cgroup cgroup = cgroup_of(user_cgroup);
    int r = cgroup_ensure(cgroup);
    if (r < 0 ||
        (controllers_have(root->controllers, CONTROLLER_PIDS) && (r = cap_pids(cgroup)) < 0))
        return r;
    if ((cgroup_share_controllers(cgroup) & root->controllers) != root->controllers)
        return -EAGAIN; /* the parent has them, so only a shortage can be the cause */

    user_cgroup->root_identity = root->identity;
    user_cgroup->cap = user_cgroup->protection = SHARE_UNKNOWN;
    user_cgroup->n_ooms = oom_count(cgroup);
    user_cgroup->n_pool_ooms = oom_count(tree_folder(task_root_trees(root)));
    return 0;
}

static void count_reservations(Local *local) {
    LIST_FOREACH (user_cgroup, &local->user_cgroups, UserCgroup, link)
        user_cgroup->reserved = (Share){0};
    LIST_FOREACH (run, &local->runs, Run, link) {
        if (!run->user_cgroup || !run->attempt || run->phase == PHASE_ENDED)
            continue;
        run->user_cgroup->reserved.cpus += run->attempt->allocated.of[RESOURCE_CPUS];
        run->user_cgroup->reserved.memory += run->attempt->allocated.of[RESOURCE_MEMORY];
    }
}

static int apply(UserCgroup *user_cgroup) {
    int r = is_set_up(user_cgroup) ? 0 : set_up(user_cgroup);
    if (r < 0 || (r = apply_cap(user_cgroup)) < 0)
        return r;
    return apply_protection(user_cgroup);
}

int user_cgroup_prepare(UserCgroup *user_cgroup) {
    /* A new cap must not fall below what is reserved now. */
    if (!is_set_up(user_cgroup) || user_cgroup->preemptible ||
        !share_equal(wanted_cap(user_cgroup), user_cgroup->cap))
        count_reservations(user_cgroup->local);
    /* A start that was held up comes without a change in the core's totals. */
    user_cgroup->local->counted.n_starts = UINT64_MAX;
    return apply(user_cgroup);
}

void user_cgroups_update(Local *local) {
    if (list_is_empty(&local->user_cgroups))
        return;
    const Core *core = local->config.core;
    timer_stop(&local->recount_timer);
    local->counted_at = clock_now(CLOCK_MONOTONIC);
    local->counted.cpus = core->load.amounts.of[RESOURCE_CPUS];
    local->counted.memory = core->load.amounts.of[RESOURCE_MEMORY];
    local->counted.n_starts = core->n_starts;
    count_reservations(local);
    LIST_FOREACH (user_cgroup, &local->user_cgroups, UserCgroup, link)
        log_failure(user_cgroup->name.text, apply(user_cgroup));
}

static void on_recount_due(void *local) {
    user_cgroups_update(local);
}

void user_cgroups_follow_core(Local *local) {
    if (list_is_empty(&local->user_cgroups) || timer_is_started(&local->recount_timer))
        return;
    const Core *core = local->config.core;
    if (local->counted_at == 0 || local->counted.n_starts != core->n_starts ||
        local->counted.cpus != core->load.amounts.of[RESOURCE_CPUS] ||
        local->counted.memory != core->load.amounts.of[RESOURCE_MEMORY])
        timer_start(&local->recount_timer, local->config.loop, local->counted_at + RECOUNT_INTERVAL,
                    on_recount_due, local);
}

/* The kernel counts the OOM events of each limit, but does not say which of them killed a task.
 * Several tasks may be killed before the first is reported, so a count that has not risen since
 * still points to the cap. */
uint64_t user_cgroup_cap_that_killed(const Run *run) {
    UserCgroup *user_cgroup = run->user_cgroup;
    if (!user_cgroup)
        return 0;
    uint64_t n_ooms = oom_count(cgroup_of(user_cgroup)), cap = UINT64_MAX;
    uint64_t n_pool_ooms = oom_count(tree_folder(task_root_trees(run->local->root)));
    if (n_ooms != user_cgroup->n_ooms)
        user_cgroup->reached_cap_at = clock_now(CLOCK_MONOTONIC);
    else if (n_pool_ooms != user_cgroup->n_pool_ooms)
        user_cgroup->reached_cap_at = 0;
    user_cgroup->n_ooms = n_ooms;
    user_cgroup->n_pool_ooms = n_pool_ooms;

    (void)cgroup_read_number(cgroup_of(user_cgroup), "memory.max", &cap);
    return user_cgroup->reached_cap_at > run->started.monotonic && cap != UINT64_MAX ? cap : 0;
}
