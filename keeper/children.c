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
#define START_NEWS_DELAY (2 * USEC_PER_MSEC)
#define END_NEWS_DELAY (10 * USEC_PER_MSEC) /* in a line */
#define BIRTH_POLL_USEC 100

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

Ward *wards_find(const Wards *wards, const char *name) {
    if (!name_is_valid(name))
        return NULL;
    Ward key;
    memcpy(key.name, name, strlen(name) + 1);
    Ward **found = tfind(&key, &wards->by_name, compare_names);
    return found ? *found : NULL;
}

static void stop_running(Wards *wards, Ward *ward) {
    if (!TAKE(ward->ended, true) && ward->pid > 0 && !tdelete(ward, &wards->by_pid, compare_pids))
        wards->n_unindexed--;
}

void ward_move(Ward *ward, Link *stage) {
    list_remove(&ward->stage);
    list_append(stage, &ward->stage);
}

void ward_make_news(Wards *wards, Ward *ward) {
    ward_move(ward, &wards->news);
    wards->news_is_urgent = true;
}

static void ward_free(Wards *wards, Ward *ward) {
    if (ward == wards->reaped)
        wards->reaped = NULL;
    stop_running(wards, ward);
    line_leave(wards, ward);
    tdelete(ward, &wards->by_name, compare_names);
    list_remove(&ward->link);
    list_remove(&ward->stage);
    list_remove(&ward->lingering);
    wards->n--;
    spawn_free(ward->spawn);
    for (int i = 0; i < KEEPER_HELD; i++)
        safe_close(ward->held[i]);
    free(ward->subject);
    free(ward);
}

static Ward *ward_new(Wards *wards, const char *name) {
    Ward *ward = malloc(sizeof(Ward));
    if (!ward)
        return NULL;
    *ward = (Ward){.held = {-1, -1, -1}};
    memcpy(ward->name, name, strlen(name) + 1);
    if (!tsearch(ward, &wards->by_name, compare_names)) {
        free(ward);
        return NULL;
    }
    list_append(&wards->all, &ward->link);
    wards->n++;
    return ward;
}

static void fail_to_fork(Wards *wards, Ward *ward, int r) {
    ward->ended = true;
    ward->failed_step = STEP_FORK;
    ward->cause = -r;
    (void)line_pass_on(wards, ward);
    ward_make_news(wards, ward);
}

/* The spawn stays with the thread that forks, which may still be waiting for the exec. */
static void note_birth(Wards *wards, Ward *ward) {
    Spawn *spawn = TAKE_PTR(ward->spawn);
    if (spawn->pid < 0) {
        fail_to_fork(wards, ward, spawn->pid);
        return;
    }

    ward->pid = spawn->pid;
    ward_move(ward, &wards->fresh);
    if (!tsearch(ward, &wards->by_pid, compare_pids))
        wards->n_unindexed++;
    for (int i = 0; i < KEEPER_HELD; i++)
        ward->held[i] = message_take_fd(&spawn->start, KEEPER_HELD_KEY(i));
}

static void note_births(Wards *wards) {
    LIST_FOREACH (ward, &wards->forking, Ward, stage)
        if (ward->spawn->pid != 0)
            note_birth(wards, ward);
}

/* No path of a task's can hold this up: the pid is there before the child's first step. */
static void await_births(Wards *wards) {
    for (note_births(wards); !list_is_empty(&wards->forking); note_births(wards))
        usleep(BIRTH_POLL_USEC);
}

/* If the tree had no memory for a node, the list still has every ward. */
static Ward *find_running(Wards *wards, pid_t pid) {
    note_births(wards);
    Ward **found = tfind(&(Ward){.pid = pid}, &wards->by_pid, compare_pids);
    if (found || wards->n_unindexed == 0)
        return found ? *found : NULL;
    LIST_FOREACH (ward, &wards->all, Ward, link)
        if (ward->pid == pid && !ward->ended)
            return ward;
    return NULL;
}

int wards_init(Wards *wards, int tasks_fd) {
    *wards = (Wards){.tasks_fd = tasks_fd, .failures_fd = -1, .context.failure_fd = -1};
    Link *lists[] = {&wards->all,   &wards->standby, &wards->due,      &wards->forking,
                     &wards->fresh, &wards->news,    &wards->lingering};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        list_init(lists[i]);
    return child_context_init(&wards->context, &wards->failures_fd);
}

void wards_clear(Wards *wards) {
    await_births(wards);
    LIST_DRAIN (ward, &wards->all, Ward, link)
        ward_free(wards, ward);
    safe_close(wards->tasks_fd);
    safe_close(wards->failures_fd);
    safe_close(wards->context.failure_fd);
}

int wards_start(Wards *wards, Message *start) {
    const char *name = dict_get_string(&start->dict, "name");
    if (!name_is_valid(name))
        return -EBADMSG;
    Ward *ward = wards_find(wards, name);
    if (ward && !ward->spawn)
        ward_make_news(wards, ward);
    if (ward)
        return 0;
    if (!(ward = ward_new(wards, name)))
        return -ENOMEM;

    ward->line = dict_get_uint(&start->dict, "line", 0);
    ward->linger = dict_get_uint(&start->dict, "linger", 0);
    int r = spawn_new(&wards->context, start, &ward->spawn);
    if (r < 0)
        fail_to_fork(wards, ward, r);
    else if (dict_has(&start->dict, "standby"))
        line_join(wards, ward, dict_get_uint(&start->dict, "standby", 0));
    else
        ward_move(ward, &wards->due);
    return 0;
}

void wards_fork(Wards *wards, Crew *crew) {
    Ward *ward = LIST_FIRST(&wards->due, Ward, stage);
    Spawn *spawn = ward->spawn;
    int cgroup_fd = cgroup_open(cgroup_at(wards->tasks_fd, ward->name));
    ward_move(ward, &wards->forking);
    ward->started_monotonic = clock_now(CLOCK_MONOTONIC);
    ward->started_at = clock_now(CLOCK_REALTIME);

    crash_point("keeper-before-clone");
    if (spawn_may_vfork(spawn) && crew_leave(crew)) {
        spawn_vfork(spawn, cgroup_fd);
        crew_return(crew);
    } else
        spawn_fork(spawn, cgroup_fd);
    crash_point("keeper-after-clone");
    note_births(wards);
    spawn_free(spawn);
}

void wards_release(Wards *wards, const char *name) {
    Ward *ward = wards_find(wards, name);
    if (ward && ward->spawn)
        await_births(wards);
    if (ward)
        ward_free(wards, ward);
}

void wards_read_failures(Wards *wards) {
    ChildFailure failure;
    while (read(wards->failures_fd, &failure, sizeof(failure)) == sizeof(failure)) {
        Ward *ward = find_running(wards, failure.pid);
        if (!ward || ward->failed_step != STEP_NONE)
            continue;
        ward->failed_step = failure.step;
        ward->cause = failure.cause;
        ward->subject = strndup(failure.subject, sizeof(failure.subject));
    }
}

/* A tree that got SIGTERM is left alone: it has its grace time, which only a daemon knows. */
static void watch_leftovers(Wards *wards, Ward *ward) {
    Cgroup cgroup = cgroup_at(wards->tasks_fd, ward->name);
    char note;
    if (!ward->empty && cgroup_is_populated(cgroup) != 0 &&
        cgroup_recall(cgroup, TERMINATED_ATTRIBUTE, &note, sizeof(note)) < 0)
        list_append(&wards->lingering, &ward->lingering);
}

bool wards_reap(Wards *wards) {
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
        ward->status = status;
        ward->ended_at = clock_now(CLOCK_REALTIME);
        ward->linger_until = saturating_add(clock_now(CLOCK_MONOTONIC), ward->linger);
        ward->peak_memory = (uint64_t)usage.ru_maxrss * 1024;
        ward->empty = cgroup_is_populated(cgroup_at(wards->tasks_fd, ward->name)) == 0;
        list_remove(&ward->stage);
        wards->reaped = ward;
        return true;
    }
    return false;
}

void wards_conclude(Wards *wards) {
    Ward *ward = TAKE_PTR(wards->reaped);
    if (!ward)
        return;
    wards->news_is_urgent |= !line_pass_on(wards, ward);
    if (list_is_empty(&wards->news))
        wards->news_since = clock_now(CLOCK_MONOTONIC);
    ward_move(ward, &wards->news);
    if (!wards->attended)
        watch_leftovers(wards, ward);
}

void wards_attend(Wards *wards, bool attended) {
    await_births(wards);
    wards->attended = attended;
    wards->broken_line = 0;
    LIST_FOREACH (ward, &wards->all, Ward, link) {
        if (ward->standby || ward->recalled || (ward->spawn && attended)) {
            ward_free(wards, ward);
            continue;
        }
        ward->line = 0;
        list_remove(&ward->lingering);
        if (ward->spawn)
            continue;
        ward->inherited = true;
        ward_make_news(wards, ward);
        if (!attended && ward->ended)
            watch_leftovers(wards, ward);
    }
}

void wards_ripen(Wards *wards) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    note_births(wards);
    wards->news_is_urgent |= wards->news_since + END_NEWS_DELAY <= now;
    LIST_FOREACH (ward, &wards->fresh, Ward, stage)
        if (ward->started_monotonic + START_NEWS_DELAY <= now)
            ward_make_news(wards, ward);
    LIST_FOREACH (ward, &wards->lingering, Ward, lingering)
        if (ward->linger_until <= now) {
            list_remove(&ward->lingering);
            (void)cgroup_kill_leftovers(cgroup_at(wards->tasks_fd, ward->name), KEEPER_PROGRAM);
        }
}

usec_t wards_deadline(const Wards *wards) {
    const Ward *oldest = LIST_FIRST(&wards->fresh, Ward, stage);
    usec_t deadline = line_deadline(wards);
    if (oldest)
        deadline = MIN(deadline, oldest->started_monotonic + START_NEWS_DELAY);
    if (!list_is_empty(&wards->due) || !list_is_empty(&wards->forking))
        deadline = MIN(deadline, clock_now(CLOCK_MONOTONIC) + START_NEWS_DELAY);
    if (!list_is_empty(&wards->news) && !wards->news_is_urgent)
        deadline = MIN(deadline, wards->news_since + END_NEWS_DELAY);
    LIST_FOREACH (ward, &wards->lingering, Ward, lingering)
        deadline = MIN(deadline, ward->linger_until);
    return deadline;
}
