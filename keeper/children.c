/* The keeper queues no messages about its wards. It only lists those whose state the daemon lacks,
 * and describes each when the socket has room, so a daemon that stalls costs it nothing.
 *
 * Children are reaped by pid, which is safe for their parent and needs no descriptor for each. */

#include "keeper/children.h"

#include <search.h>
#include <sys/wait.h>

#include "base/crash.h"
#include "cgroup/cgroup.h"
#include "cgroup/leftovers.h"
#include "keeper/prefetch.h"

/* A task that ends within this is told of only once, which spares the daemon a turn and a write. */
#define START_EVENT_DELAY (2 * USEC_PER_MSEC)
#define END_EVENT_DELAY (10 * USEC_PER_MSEC) /* in a line */
#define BIRTH_POLL_USEC 100

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Child *)a)->name, ((const Child *)b)->name);
}

static int compare_pids(const void *a, const void *b) {
    return CMP(((const Child *)a)->pid, ((const Child *)b)->pid);
}

static bool name_is_valid(const char *name) {
    return name && *name >= '1' && *name <= '9' && strlen(name) < KEEPER_NAME_SIZE &&
           name[strspn(name, "0123456789.")] == '\0';
}

Child *children_find(const Children *children, const char *name) {
    if (!name_is_valid(name))
        return NULL;
    Child key;
    memcpy(key.name, name, strlen(name) + 1);
    Child **found = tfind(&key, &children->by_name, compare_names);
    return found ? *found : NULL;
}

static void stop_running(Children *children, Child *child) {
    if (!TAKE(child->ended, true) && child->pid > 0 &&
        !tdelete(child, &children->by_pid, compare_pids))
        children->n_unindexed--;
}

void child_move(Child *child, Link *stage) {
    list_remove(&child->stage);
    list_append(stage, &child->stage);
}

void child_queue_event(Children *children, Child *child) {
    child_move(child, &children->events);
    children->events_are_urgent = true;
}

static void child_free(Children *children, Child *child) {
    if (child == children->reaped)
        children->reaped = NULL;
    stop_running(children, child);
    prefetch_leave(children, child);
    tdelete(child, &children->by_name, compare_names);
    list_remove(&child->link);
    list_remove(&child->stage);
    list_remove(&child->lingering);
    children->n--;
    spawn_free(child->spawn);
    for (int i = 0; i < KEEPER_HELD; i++)
        safe_close(child->held[i]);
    free(child->subject);
    free(child);
}

static Child *child_new(Children *children, const char *name) {
    Child *child = malloc(sizeof(Child));
    if (!child)
        return NULL;
    *child = (Child){.held = {-1, -1, -1}};
    memcpy(child->name, name, strlen(name) + 1);
    if (!tsearch(child, &children->by_name, compare_names)) {
        free(child);
        return NULL;
    }
    list_append(&children->all, &child->link);
    children->n++;
    return child;
}

static void fail_to_fork(Children *children, Child *child, int r) {
    child->ended = true;
    child->failed_step = STEP_FORK;
    child->cause = -r;
    (void)prefetch_pass_on(children, child);
    child_queue_event(children, child);
}

/* The spawn stays with the thread that forks, which may still be waiting for the exec. */
static void note_birth(Children *children, Child *child) {
    Spawn *spawn = TAKE_PTR(child->spawn);
    if (spawn->pid < 0) {
        fail_to_fork(children, child, spawn->pid);
        return;
    }

    child->pid = spawn->pid;
    child_move(child, &children->fresh);
    if (!tsearch(child, &children->by_pid, compare_pids))
        children->n_unindexed++;
    for (int i = 0; i < KEEPER_HELD; i++)
        child->held[i] = message_take_fd(&spawn->start, KEEPER_HELD_KEY(i));
}

static void note_births(Children *children) {
    LIST_FOREACH (child, &children->forking, Child, stage)
        if (child->spawn->pid != 0)
            note_birth(children, child);
}

/* No path of a task's can hold this up: the pid is there before the child's first step. */
static void await_births(Children *children) {
    for (note_births(children); !list_is_empty(&children->forking); note_births(children))
        usleep(BIRTH_POLL_USEC);
}

/* If the tree had no memory for a node, the list still has every ward. */
static Child *find_running(Children *children, pid_t pid) {
    note_births(children);
    Child **found = tfind(&(Child){.pid = pid}, &children->by_pid, compare_pids);
    if (found || children->n_unindexed == 0)
        return found ? *found : NULL;
    LIST_FOREACH (child, &children->all, Child, link)
        if (child->pid == pid && !child->ended)
            return child;
    return NULL;
}

int children_init(Children *children, int tasks_fd) {
    *children = (Children){.tasks_fd = tasks_fd, .failures_fd = -1, .context.failure_fd = -1};
    Link *lists[] = {&children->all,      &children->prefetched, &children->due,
                     &children->forking,  &children->fresh,      &children->events,
                     &children->lingering};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        list_init(lists[i]);
    return setup_context_init(&children->context, &children->failures_fd);
}

void children_clear(Children *children) {
    await_births(children);
    LIST_DRAIN (child, &children->all, Child, link)
        child_free(children, child);
    safe_close(children->tasks_fd);
    safe_close(children->failures_fd);
    safe_close(children->context.failure_fd);
}

int children_start(Children *children, Message *start) {
    const char *name = dict_get_string(&start->dict, "name");
    if (!name_is_valid(name))
        return -EBADMSG;
    Child *child = children_find(children, name);
    if (child && !child->spawn)
        child_queue_event(children, child);
    if (child)
        return 0;
    if (!(child = child_new(children, name)))
        return -ENOMEM;

    child->prefetch_group = dict_get_uint(&start->dict, "line", 0);
    child->linger = dict_get_uint(&start->dict, "linger", 0);
    int r = spawn_new(&children->context, start, &child->spawn);
    if (r < 0)
        fail_to_fork(children, child, r);
    else if (dict_has(&start->dict, "standby"))
        prefetch_join(children, child, dict_get_uint(&start->dict, "standby", 0));
    else
        child_move(child, &children->due);
    return 0;
}

void children_fork(Children *children, SpawnThreads *threads) {
    Child *child = LIST_FIRST(&children->due, Child, stage);
    Spawn *spawn = child->spawn;
    int cgroup_fd = cgroup_open(cgroup_at(children->tasks_fd, child->name));
    child_move(child, &children->forking);
    child->started_monotonic = clock_now(CLOCK_MONOTONIC);
    child->started_at = clock_now(CLOCK_REALTIME);

    crash_point("keeper-before-clone");
    if (spawn_may_vfork(spawn) && spawn_threads_leave(threads)) {
        spawn_vfork(spawn, cgroup_fd);
        spawn_threads_return(threads);
    } else
        spawn_fork(spawn, cgroup_fd);
    crash_point("keeper-after-clone");
    note_births(children);
    spawn_free(spawn);
}

void children_release(Children *children, const char *name) {
    Child *child = children_find(children, name);
    if (child && child->spawn)
        await_births(children);
    if (child)
        child_free(children, child);
}

void children_read_failures(Children *children) {
    SetupFailure failure;
    while (read(children->failures_fd, &failure, sizeof(failure)) == sizeof(failure)) {
        Child *child = find_running(children, failure.pid);
        if (!child || child->failed_step != STEP_NONE)
            continue;
        child->failed_step = failure.step;
        child->cause = failure.cause;
        child->subject = strndup(failure.subject, sizeof(failure.subject));
    }
}

/* A tree that got SIGTERM is left alone: it has its grace time, which only a daemon knows. */
static void watch_leftovers(Children *children, Child *child) {
    Cgroup cgroup = cgroup_at(children->tasks_fd, child->name);
    char note;
    if (!child->empty && cgroup_is_populated(cgroup) != 0 &&
        cgroup_recall(cgroup, TERMINATED_ATTRIBUTE, &note, sizeof(note)) < 0)
        list_append(&children->lingering, &child->lingering);
}

bool children_reap(Children *children) {
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;) {
        Child *child = find_running(children, pid);
        if (!child) /* a descendant whose parent ended first */
            continue;
        crash_point("keeper-after-reap");
        if (status != 0)
            children_read_failures(children);
        stop_running(children, child);
        child->status = status;
        child->ended_at = clock_now(CLOCK_REALTIME);
        child->linger_until = saturating_add(clock_now(CLOCK_MONOTONIC), child->linger);
        child->peak_memory = (uint64_t)usage.ru_maxrss * 1024;
        child->empty = cgroup_is_populated(cgroup_at(children->tasks_fd, child->name)) == 0;
        list_remove(&child->stage);
        children->reaped = child;
        return true;
    }
    return false;
}

void children_conclude(Children *children) {
    Child *child = TAKE_PTR(children->reaped);
    if (!child)
        return;
    children->events_are_urgent |= !prefetch_pass_on(children, child);
    if (list_is_empty(&children->events))
        children->events_since = clock_now(CLOCK_MONOTONIC);
    child_move(child, &children->events);
    if (!children->connected)
        watch_leftovers(children, child);
}

void children_set_connected(Children *children, bool connected) {
    await_births(children);
    children->connected = connected;
    children->broken_group = 0;
    LIST_FOREACH (child, &children->all, Child, link) {
        if (child->prefetched || child->recalled || (child->spawn && connected)) {
            child_free(children, child);
            continue;
        }
        child->prefetch_group = 0;
        list_remove(&child->lingering);
        if (child->spawn)
            continue;
        child->inherited = true;
        child_queue_event(children, child);
        if (!connected && child->ended)
            watch_leftovers(children, child);
    }
}

void children_handle_timers(Children *children) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    note_births(children);
    children->events_are_urgent |= children->events_since + END_EVENT_DELAY <= now;
    LIST_FOREACH (child, &children->fresh, Child, stage)
        if (child->started_monotonic + START_EVENT_DELAY <= now)
            child_queue_event(children, child);
    LIST_FOREACH (child, &children->lingering, Child, lingering)
        if (child->linger_until <= now) {
            list_remove(&child->lingering);
            (void)cgroup_kill_leftovers(cgroup_at(children->tasks_fd, child->name), KEEPER_PROGRAM);
        }
}

usec_t children_deadline(const Children *children) {
    const Child *oldest = LIST_FIRST(&children->fresh, Child, stage);
    usec_t deadline = prefetch_deadline(children);
    if (oldest)
        deadline = MIN(deadline, oldest->started_monotonic + START_EVENT_DELAY);
    if (!list_is_empty(&children->due) || !list_is_empty(&children->forking))
        deadline = MIN(deadline, clock_now(CLOCK_MONOTONIC) + START_EVENT_DELAY);
    if (!list_is_empty(&children->events) && !children->events_are_urgent)
        deadline = MIN(deadline, children->events_since + END_EVENT_DELAY);
    LIST_FOREACH (child, &children->lingering, Child, lingering)
        deadline = MIN(deadline, child->linger_until);
    return deadline;
}
