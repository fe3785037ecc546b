/* The keeper queues no messages about its wards. It only lists those whose state the daemon lacks,
 * and describes each when the socket has room, so a daemon that stalls costs it nothing.
 *
 * Children are reaped by pid, which is safe for their parent and needs no descriptor for each. */

#include "daemon/keeper/wards.h"

#include <search.h>
#include <sys/wait.h>

#include "base/crash.h"
#include "cgroup/cgroup.h"

/* A task that ends within this is told of only once, which spares the daemon a turn and a write. */
#define START_NEWS_DELAY (2 * USEC_PER_MSEC)
#define MAX_PIDFDS 64 /* each descriptor that is open makes every fork dearer */

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Ward *)a)->name, ((const Ward *)b)->name);
}

static int compare_pids(const void *a, const void *b) {
    return CMP(((const Ward *)a)->pid, ((const Ward *)b)->pid);
}

static bool name_is_valid(const char *name) {
    return name && *name >= '1' && *name <= '9' && strlen(name) < KEEPER_NAME_SIZE &&
           name[strspn(name, "0123456789.")] == '\0';
}

static Ward *find_by_name(const Wards *wards, const char *name) {
    Ward key;
    memcpy(key.name, name, strlen(name) + 1);
    Ward **found = tfind(&key, &wards->by_name, compare_names);
    return found ? *found : NULL;
}

/* If the tree had no memory for a node, the list still has every ward. */
static Ward *find_running(const Wards *wards, pid_t pid) {
    Ward **found = tfind(&(Ward){.pid = pid}, &wards->by_pid, compare_pids);
    if (found || wards->n_unindexed == 0)
        return found ? *found : NULL;
    LIST_FOREACH (ward, &wards->all, Ward, link)
        if (ward->pid == pid && !ward->ended)
            return ward;
    return NULL;
}

static void stop_running(Wards *wards, Ward *ward) {
    if (!ward->ended && !tdelete(ward, &wards->by_pid, compare_pids))
        wards->n_unindexed--;
    ward->ended = true;
}

static void make_news(Wards *wards, Ward *ward) {
    list_remove(&ward->news);
    list_append(&wards->news, &ward->news);
}

static int take_pidfd(Wards *wards, Ward *ward) {
    wards->n_pidfds -= ward->pidfd >= 0;
    return TAKE_FD(ward->pidfd);
}

static void ward_free(Wards *wards, Ward *ward) {
    stop_running(wards, ward);
    tdelete(ward, &wards->by_name, compare_names);
    list_remove(&ward->link);
    list_remove(&ward->news);
    wards->n--;
    safe_close(take_pidfd(wards, ward));
    for (int i = 0; i < KEEPER_HELD; i++)
        safe_close(ward->held[i]);
    free(ward->subject);
    free(ward);
}

static Ward *ward_new(Wards *wards, const char *name) {
    Ward *ward = malloc(sizeof(Ward));
    if (!ward)
        return NULL;
    *ward = (Ward){.pidfd = -1, .held = {-1, -1, -1}};
    memcpy(ward->name, name, strlen(name) + 1);
    if (!tsearch(ward, &wards->by_name, compare_names)) {
        free(ward);
        return NULL;
    }
    list_append(&wards->all, &ward->link);
    wards->n++;
    return ward;
}

int wards_init(Wards *wards, int tasks_fd) {
    *wards = (Wards){.tasks_fd = tasks_fd, .failures_fd = -1, .context.failure_fd = -1};
    list_init(&wards->all);
    list_init(&wards->news);
    list_init(&wards->fresh);
    return spawn_context_init(&wards->context, &wards->failures_fd);
}

void wards_clear(Wards *wards) {
    LIST_DRAIN (ward, &wards->all, Ward, link)
        ward_free(wards, ward);
    safe_close(wards->tasks_fd);
    safe_close(wards->failures_fd);
    safe_close(wards->context.failure_fd);
}

static pid_t fork_ward(Wards *wards, Ward *ward, const Message *start) {
    if (start->incomplete)
        return -EMFILE;
    _cleanup_close_ int cgroup_fd = cgroup_open(cgroup_at(wards->tasks_fd, ward->name));
    if (cgroup_fd < 0)
        return cgroup_fd;
    ward->started_monotonic = clock_now(CLOCK_MONOTONIC);
    ward->started_at = clock_now(CLOCK_REALTIME);
    return spawn(&wards->context, cgroup_fd, start, &ward->pidfd);
}

static void begin(Wards *wards, Ward *ward, Message *start) {
    crash_point("keeper-before-clone");
    pid_t pid = fork_ward(wards, ward, start);
    crash_point("keeper-after-clone");
    if (pid < 0) {
        ward->ended = true;
        ward->failed_step = STEP_FORK;
        ward->cause = -pid;
        make_news(wards, ward);
        return;
    }

    ward->pid = pid;
    list_append(&wards->fresh, &ward->news);
    if (!tsearch(ward, &wards->by_pid, compare_pids))
        wards->n_unindexed++;
    if (++wards->n_pidfds > MIN(MAX_PIDFDS, wards->context.descriptor_limit.rlim_max / 8))
        safe_close(take_pidfd(wards, ward));
    for (int i = 0; i < KEEPER_HELD; i++)
        ward->held[i] = message_take_fd(start, KEEPER_HELD_KEY(i));
}

int wards_start(Wards *wards, Message *start) {
    const char *name = dict_get_string(&start->dict, "name");
    if (!name_is_valid(name))
        return -EBADMSG;
    Ward *ward = find_by_name(wards, name);
    if (ward)
        make_news(wards, ward);
    else if ((ward = ward_new(wards, name)))
        begin(wards, ward, start);
    return ward ? 0 : -ENOMEM;
}

void wards_release(Wards *wards, const char *name) {
    Ward *ward = name_is_valid(name) ? find_by_name(wards, name) : NULL;
    if (ward)
        ward_free(wards, ward);
}

void wards_read_failures(Wards *wards) {
    SpawnFailure failure;
    while (read(wards->failures_fd, &failure, sizeof(failure)) == sizeof(failure)) {
        Ward *ward = find_running(wards, failure.pid);
        if (!ward || ward->failed_step != STEP_NONE)
            continue;
        ward->failed_step = failure.step;
        ward->cause = failure.cause;
        ward->subject = strndup(failure.subject, sizeof(failure.subject));
    }
}

static void kill_leftovers(const Wards *wards, const Ward *ward) {
    Cgroup cgroup = cgroup_at(wards->tasks_fd, ward->name);
    char note;
    if (cgroup_is_populated(cgroup) != 0 &&
        cgroup_recall(cgroup, TERMINATED_ATTRIBUTE, &note, sizeof(note)) < 0)
        (void)cgroup_kill(cgroup);
}

void wards_reap(Wards *wards) {
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        Ward *ward = find_running(wards, pid);
        if (!ward) /* a descendant whose parent ended first */
            continue;
        crash_point("keeper-after-reap");
        if (status != 0)
            wards_read_failures(wards);
        stop_running(wards, ward);
        safe_close(take_pidfd(wards, ward));
        ward->status = status;
        ward->ended_at = clock_now(CLOCK_REALTIME);
        ward->peak_memory = (uint64_t)usage.ru_maxrss * 1024;
        make_news(wards, ward);
        if (!wards->attended)
            kill_leftovers(wards, ward);
    }
}

void wards_attend(Wards *wards, bool attended) {
    wards->attended = attended;
    LIST_FOREACH (ward, &wards->all, Ward, link) {
        ward->offer_held = true;
        make_news(wards, ward);
        if (!attended && ward->ended)
            kill_leftovers(wards, ward);
    }
}

int wards_ripen(Wards *wards) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    LIST_FOREACH (ward, &wards->fresh, Ward, news) {
        usec_t due = ward->started_monotonic + START_NEWS_DELAY;
        if (due > now)
            return (int)DIV_ROUND_UP(due - now, USEC_PER_MSEC);
        make_news(wards, ward);
    }
    return -1;
}

static void describe_end(const Ward *ward, Dict *state) {
    dict_add_int(state, "status", ward->status);
    dict_add_uint(state, "ended_at", ward->ended_at);
    dict_add_uint(state, "peak_memory", ward->peak_memory);
    if (ward->failed_step == STEP_NONE)
        return;
    dict_add_int(state, "step", ward->failed_step);
    dict_add_int(state, "errno", ward->cause);
    dict_add_string(state, "subject", ward->subject);
}

bool wards_next_news(Wards *wards, Dict *state, Descriptors *descriptors) {
    Ward *ward = LIST_POP(&wards->news, Ward, news);
    if (!ward)
        return false;
    dict_add_text(state, "op", KEEPER_STATE);
    dict_add_text(state, "name", ward->name);
    dict_add_int(state, "pid", ward->pid);
    dict_add_uint(state, "started_monotonic", ward->started_monotonic);
    dict_add_uint(state, "started_at", ward->started_at);
    if (ward->ended)
        describe_end(ward, state);

    descriptors_add(descriptors, state, "pidfd", take_pidfd(wards, ward));
    for (int i = 0; i < KEEPER_HELD && ward->offer_held; i++)
        (void)descriptors_add_copy(descriptors, state, KEEPER_HELD_KEY(i), ward->held[i]);
    ward->offer_held = false;
    return true;
}
