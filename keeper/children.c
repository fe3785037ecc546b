/* Children are reaped by pid, which is safe for their parent and needs no descriptor for each. */

#include "keeper/children.h"

#include <search.h>
#include <sys/wait.h>

#include "base/crash.h"
#include "keeper/exec.h"
#include "proctrack/leftovers.h"
#include "protocol/location.h"

/* A task that ends within this time gets one event instead of two, which spares the daemon a
 * turn and a write. */
#define START_EVENT_DELAY (2 * USEC_PER_MSEC)
#define PID_POLL_USEC 100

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

static bool path_is_valid(const char *path, const char *name) {
    const char *rest = location_skip_user_cgroup(path);
    return strlen(path) < KEEPER_PATH_SIZE &&
           (rest ? *rest == '/' && streq(rest + 1, name) : streq(path, name));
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

static void child_free(Children *children, Child *child) {
    if (child == children->reaped)
        children->reaped = NULL;
    stop_running(children, child);
    prefetch_remove(&children->prefetch, child);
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

static Child *child_new(Children *children, const char *name, const char *path) {
    Child *child = malloc(sizeof(Child));
    if (!child)
        return NULL;
    *child = (Child){.held = {-1, -1, -1}};
    memcpy(child->name, name, strlen(name) + 1);
    memcpy(child->path, path, strlen(path) + 1);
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
    (void)prefetch_on_end(&children->prefetch, child);
    events_add(&children->events, child);
}

/* The thread that forks frees the spawn, as it may still be waiting for the exec. */
static void collect_pid(Children *children, Child *child) {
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

static void collect_pids(Children *children) {
    LIST_FOREACH (child, &children->forking, Child, stage)
        if (child->spawn->pid != 0)
            collect_pid(children, child);
}

/* The wait is short: a child's pid is known before it touches any path that could hang. */
static void await_pids(Children *children) {
    for (collect_pids(children); !list_is_empty(&children->forking); collect_pids(children))
        usleep(PID_POLL_USEC);
}

/* If there was no memory to add a child to `by_pid`, the list of all still has it. */
static Child *find_running(Children *children, pid_t pid) {
    collect_pids(children);
    Child **found = tfind(&(Child){.pid = pid}, &children->by_pid, compare_pids);
    if (found || children->n_unindexed == 0)
        return found ? *found : NULL;
    LIST_FOREACH (child, &children->all, Child, link)
        if (child->pid == pid && !child->ended)
            return child;
    return NULL;
}

static Tree tree_of(const Children *children, const Child *child) {
    return tree_at(&children->proctrack, child->path);
}

static int open_exits(Children *children) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    children->exits_fd = ends[0];
    children->context.exits_fd = ends[1];
    return fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ? -errno : 0;
}

int children_init(Children *children, const ProctrackOps *ops, int trees_fd) {
    *children = (Children){.context = {ops, .failure_fd = -1, .exits_fd = -1},
                           .proctrack = {.ops = ops, .fd = trees_fd},
                           .failures_fd = -1,
                           .exits_fd = -1};
    Link *lists[] = {&children->all, &children->due, &children->forking, &children->fresh,
                     &children->lingering};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        list_init(lists[i]);
    events_init(&children->events);
    prefetch_init(&children->prefetch, &children->due, &children->events);
    return open_exits(children) ?: setup_context_init(&children->context, &children->failures_fd);
}

void children_clear(Children *children) {
    await_pids(children);
    LIST_DRAIN (child, &children->all, Child, link)
        child_free(children, child);
    proctrack_clear(&children->proctrack);
    safe_close(children->exits_fd);
    safe_close(children->context.exits_fd);
    safe_close(children->failures_fd);
    safe_close(children->context.failure_fd);
}

int children_start(Children *children, Message *start) {
    const char *name = dict_get_string(&start->dict, "name");
    const char *path = dict_get_string(&start->dict, "cgroup") ?: name;
    if (!name_is_valid(name) || !path_is_valid(path, name))
        return -EBADMSG;
    Child *child = children_find(children, name);
    if (child && !child->spawn)
        events_add(&children->events, child);
    if (child)
        return 0;
    if (!(child = child_new(children, name, path)))
        return -ENOMEM;

    child->linger = dict_get_uint(&start->dict, "linger", 0);
    int r = spawn_new(&children->context, start, &child->spawn);
    if (prefetch_take(&children->prefetch, child, &start->dict))
        return 0;
    if (r < 0)
        fail_to_fork(children, child, r);
    else
        child_move(child, &children->due);
    return 0;
}

void children_fork(Children *children, SpawnThreads *threads) {
    Child *child = LIST_FIRST(&children->due, Child, stage);
    Spawn *spawn = child->spawn;
    int tree_fd = cgroup_open(tree_folder(tree_of(children, child)));
    child_move(child, &children->forking);
    child->cores = spawn->setup.cores;
    child->started_monotonic = clock_now(CLOCK_MONOTONIC);
    child->started_at = clock_now(CLOCK_REALTIME);

    crash_point("keeper-before-clone");
    spawn_start(spawn, tree_fd, threads);
    crash_point("keeper-after-clone");
    collect_pids(children);
    spawn_free(spawn);
}

/* The attempt is no child if an earlier keeper started it. */
int children_exec(Children *children, Message *message) {
    const char *name = dict_get_string(&message->dict, "name");
    const char *path = dict_get_string(&message->dict, "cgroup") ?: name;
    if (!name_is_valid(name) || !path_is_valid(path, name))
        return -EBADMSG;
    const Child *child = children_find(children, name);
    exec_start(&children->context, message,
               child && child->ended
                   ? -ESRCH
                   : cgroup_open(tree_folder(tree_at(&children->proctrack, path))));
    return 0;
}

void children_release(Children *children, const char *name) {
    Child *child = children_find(children, name);
    if (child && child->spawn)
        await_pids(children);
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
    Tree tree = tree_of(children, child);
    char note;
    if (!child->empty && tree_is_populated(tree) != 0 &&
        tree_recall(tree, TERMINATED_ATTRIBUTE, &note, sizeof(note)) < 0)
        list_append(&children->lingering, &child->lingering);
}

static bool next_exit(Children *children, MainExit *ret) {
    if (children->has_exits && read(children->exits_fd, ret, sizeof(*ret)) == sizeof(*ret))
        return true;
    children->has_exits = false;
    ret->pid = wait4(-1, &ret->status, WNOHANG | __WALL, &ret->usage);
    ret->at = clock_now(CLOCK_REALTIME);
    return ret->pid > 0;
}

bool children_reap(Children *children) {
    for (MainExit exit; next_exit(children, &exit);) {
        Child *child = find_running(children, exit.pid);
        if (!child && WIFSIGNALED(exit.status))
            proctrack_kill_strays(&children->proctrack);
        if (!child) /* a subreaper, or a descendant whose parent ended first */
            continue;
        crash_point("keeper-after-reap");
        if (exit.status != 0)
            children_read_failures(children);
        stop_running(children, child);
        child->status = exit.status;
        child->ended_at = exit.at;
        child->linger_until = saturating_add(clock_now(CLOCK_MONOTONIC), child->linger);
        child->peak_memory = (uint64_t)exit.usage.ru_maxrss * 1024;
        child->read_bytes = (uint64_t)exit.usage.ru_inblock * 512;
        child->written_bytes = (uint64_t)exit.usage.ru_oublock * 512;
        child->empty = tree_is_populated(tree_of(children, child)) == 0;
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
    if (prefetch_on_end(&children->prefetch, child))
        events_add_delayed(&children->events, child);
    else
        events_add(&children->events, child);
    if (!children->connected)
        watch_leftovers(children, child);
}

void children_set_connected(Children *children, bool connected) {
    await_pids(children);
    children->connected = connected;
    prefetch_reset(&children->prefetch);
    LIST_FOREACH (child, &children->all, Child, link) {
        if (prefetch_leave_group(child) || (child->spawn && connected)) {
            child_free(children, child);
            continue;
        }
        list_remove(&child->lingering);
        if (child->spawn)
            continue;
        child->inherited = true;
        events_add(&children->events, child);
        if (!connected && child->ended)
            watch_leftovers(children, child);
    }
}

void children_handle_timers(Children *children) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    collect_pids(children);
    events_expire(&children->events, now);
    LIST_FOREACH (child, &children->fresh, Child, stage)
        if (child->started_monotonic + START_EVENT_DELAY <= now)
            events_add(&children->events, child);
    LIST_FOREACH (child, &children->lingering, Child, lingering)
        if (child->linger_until <= now) {
            list_remove(&child->lingering);
            (void)tree_kill_leftovers(tree_of(children, child));
        }
    prefetch_expire(&children->prefetch);
}

usec_t children_deadline(const Children *children) {
    const Child *oldest = LIST_FIRST(&children->fresh, Child, stage);
    usec_t deadline =
        MIN(prefetch_deadline(&children->prefetch), events_deadline(&children->events));
    if (oldest)
        deadline = MIN(deadline, oldest->started_monotonic + START_EVENT_DELAY);
    if (!list_is_empty(&children->due) || !list_is_empty(&children->forking))
        deadline = MIN(deadline, clock_now(CLOCK_MONOTONIC) + START_EVENT_DELAY);
    LIST_FOREACH (child, &children->lingering, Child, lingering)
        deadline = MIN(deadline, child->linger_until);
    return deadline;
}
