#include "daemon/monitor/user-watch.h"

#include <search.h>
#include <sys/inotify.h>

#include "base/log.h"
#include "daemon/core/suspension.h"
#include "daemon/history/scan.h"
#include "daemon/loop/workers.h"
#include "daemon/model/lookup.h"
#include "daemon/monitor/passwd.h"

/* A directory server sends no events, so it is asked this often while the daemon is awake anyway,
 * or while tasks wait for an account to return. */
#define CHECK_INTERVAL (60 * USEC_PER_SEC)
#define SCAN_INTERVAL USEC_PER_SEC

typedef enum Standing {
    STANDING_GOOD,
    STANDING_EXPIRED,
    STANDING_REMOVED,
    STANDING_REPLACED, /* the uid has another name */
} Standing;

/* Where a user's folder is. After a restart that is not known. */
typedef enum FolderPlace {
    FOLDER_UNKNOWN,
    FOLDER_IN_PLACE,
    FOLDER_ASIDE,
} FolderPlace;

typedef struct User {
    uid_t uid;
    char *name;   /* of the account that owns the uid's tasks; NULL if it never had one */
    usec_t since; /* when that name was noted */
    Standing standing;
    PasswdEntry entry; /* the last that did not fail */
    FolderPlace folder;
    TaskId first_task; /* it has none before this one; 0 if that is not known */
} User;

struct UserWatch {
    UserWatchConfig with;
    VECTOR(User) users; /* only appended to */
    void *uids;         /* a tsearch() tree of their uids */
    uint64_t n_owners;  /* the core's, when they were last listed */
    bool names_changed;
    usec_t next_expiry;

    Watch inotify;
    Workers *thread;
    VECTOR(PasswdEntry) entries; /* that the thread fills in, for the first so many users */
    usec_t check_at;             /* monotonic */
    Timer check_timer;

    /* The search for the tasks of a user who was replaced. */
    Timer scan_timer;
    size_t n_replaced, scanned; /* the second is an index in `users` */
    uid_t scanned_uid;
    bool is_scanning, has_found;
    uint64_t n_writes; /* the store's, when the last search began */
    Ids all;
};

static int compare_uids(const void *a, const void *b) {
    return CMP(*(const uid_t *)a, *(const uid_t *)b);
}

static void add_user(UserWatch *watch, uid_t uid, const char *name, usec_t since) {
    if (uid == 0 || tfind(&uid, &watch->uids, compare_uids))
        return;
    uid_t *key = xnew(uid_t);
    *key = uid;
    if (!tsearch(key, &watch->uids, compare_uids))
        out_of_memory();
    VECTOR_PUSH(&watch->users, (User){.uid = uid,
                                      .name = name ? xstrdup(name) : NULL,
                                      .since = since,
                                      .entry.failed = true,
                                      .folder = name ? FOLDER_UNKNOWN : FOLDER_IN_PLACE});
    watch->check_at = 0;
}

static void store_names(UserWatch *watch) {
    _cleanup_dict_ Dict users = {0}, extra = {0};
    for (const User *user = watch->users.items; user < watch->users.items + watch->users.n;
         user++) {
        _cleanup_dict_ Dict item = {0};
        dict_add_uint(&item, "uid", user->uid);
        dict_add_string(&item, "name", user->name);
        dict_add_uint(&item, "since", user->since);
        if (user->name)
            dict_push(&users, &item);
    }
    dict_add_array(&extra, "users", &users);
    store_put_extra(watch->with.store, EXTRA_USERS, &extra);
}

/* `usermod --login` leaves the home folder with the old name. */
static bool is_same_account(const User *user) {
    return !user->name || streq(user->name, user->entry.name) ||
           streq(user->name, basename(user->entry.home));
}

static Standing judge(const User *user, usec_t now) {
    if (!user->entry.name)
        return user->name ? STANDING_REMOVED : STANDING_GOOD;
    if (!is_same_account(user))
        return STANDING_REPLACED;
    return user->entry.expires_at <= now ? STANDING_EXPIRED : STANDING_GOOD;
}

static char *explain(const User *user) {
    if (user->standing == STANDING_EXPIRED)
        return xasprintf("the account '%s' has expired", user->name);
    if (user->standing == STANDING_REMOVED)
        return xasprintf("the account '%s' no longer exists", user->name);
    if (user->standing == STANDING_GOOD)
        return NULL;
    return xasprintf("uid %u is now '%s', but its tasks belong to the former account '%s'\n"
                     "an administrator must remove them: cgsched cancel --owner %u; "
                     "cgsched keep --release --owner %u; cgsched clean --owner %u",
                     user->uid, user->entry.name, user->name, user->uid, user->uid, user->uid);
}

static void move_folder(UserWatch *watch, User *user, FolderPlace place) {
    if (user->folder == place)
        return;
    bool aside = place == FOLDER_ASIDE;
    _cleanup_free_ char *name =
        xasprintf("%u-%s-%" PRIu64, user->uid, user->name, user->since / USEC_PER_SEC);
    int r = data_move_user_folder(watch->with.data, user->uid, name, aside);
    if (r < 0)
        log_warning("cannot move the logs and results of '%s' %s %s/" FORMER_USERS_FOLDER "/%s: %s",
                    user->name, aside ? "to" : "back from", data_folder(watch->with.data), name,
                    strerror(-r));
    else
        user->folder = place;
}

static void note_name(UserWatch *watch, User *user) {
    free(user->name);
    user->name = xstrdup(user->entry.name);
    user->since = watch->with.core->now.realtime;
    user->first_task = 0;
    user->folder = FOLDER_IN_PLACE;
    watch->names_changed = true;
}

static void review(UserWatch *watch, User *user) {
    Core *core = watch->with.core;
    user->standing = judge(user, core->now.realtime);
    bool has_account = user->entry.name && user->standing != STANDING_REPLACED;
    if (user->entry.name)
        move_folder(watch, user, has_account ? FOLDER_IN_PLACE : FOLDER_ASIDE);
    if (has_account && !(user->name && streq(user->name, user->entry.name)))
        note_name(watch, user);

    Owner *owner = core_owner(core, user->uid);
    _cleanup_free_ char *reason = explain(user);
    if (core_suspend_owner(core, owner, reason, user->standing >= STANDING_REMOVED) &&
        (owner->ledger.used[QUOTA_TASKS] > 0 || user->standing == STANDING_REPLACED))
        log_warning("the tasks of uid %u %s%s", user->uid,
                    reason ? "do not start: " : "may start again", reason ?: "");
}

static void wake(_unused_ void *userdata) {
}

static void review_all(UserWatch *watch) {
    bool tasks_wait = false;
    watch->next_expiry = USEC_INFINITY;
    watch->n_replaced = 0;
    for (User *user = watch->users.items; user < watch->users.items + watch->users.n; user++) {
        if (user->entry.failed)
            continue;
        review(watch, user);
        if (user->standing == STANDING_GOOD)
            watch->next_expiry = MIN(watch->next_expiry, user->entry.expires_at);
        else
            tasks_wait |= core_owner(watch->with.core, user->uid)->ledger.used[QUOTA_TASKS] > 0;
        watch->n_replaced += user->standing == STANDING_REPLACED;
    }
    if (TAKE(watch->names_changed, false))
        store_names(watch);
    watch->n_writes = UINT64_MAX;

    /* This timer only wakes the loop, so that user_watch_run() checks again. */
    timer_stop(&watch->check_timer);
    if (tasks_wait)
        timer_start(&watch->check_timer, watch->with.loop, watch->check_at, wake, NULL);
}

static void look_up_all(void *userdata) {
    UserWatch *watch = userdata;
    for (size_t i = 0; i < watch->entries.n; i++)
        passwd_look_up(&watch->entries.items[i]);
}

static void on_looked_up(void *userdata) {
    UserWatch *watch = userdata;
    for (size_t i = 0; i < watch->entries.n; i++) {
        if (watch->entries.items[i].failed)
            continue;
        passwd_entry_clear(&watch->users.items[i].entry);
        watch->users.items[i].entry = watch->entries.items[i];
    }
    VECTOR_CLEAR(&watch->entries);
    if (watch->thread) /* or else the daemon is ending */
        review_all(watch);
}

/* Returns whether there is anything to look up. */
static bool prepare_check(UserWatch *watch) {
    const Core *core = watch->with.core;
    for (; watch->n_owners < core->all_owners.n; watch->n_owners++)
        add_user(watch, core->all_owners.items[watch->n_owners]->uid, NULL, 0);
    if (watch->entries.n > 0 || watch->users.n == 0 || core->now.monotonic < watch->check_at)
        return false;
    watch->check_at = core->now.monotonic + CHECK_INTERVAL;
    for (size_t i = 0; i < watch->users.n; i++)
        VECTOR_PUSH(&watch->entries, (PasswdEntry){.uid = watch->users.items[i].uid});
    return true;
}

static Depth depth_of_theirs(const void *watch, const Span *span) {
    return span->batch->credentials.uid == ((const UserWatch *)watch)->scanned_uid &&
                   !batch_is_forgotten(span->batch)
               ? DEPTH_SUMMARY
               : DEPTH_NONE;
}

static bool note_task(void *userdata, const Span *span) {
    UserWatch *watch = userdata;
    watch->users.items[watch->scanned].first_task = span->range.first;
    watch->has_found = true;
    return false;
}

static void on_scanned(void *userdata, int r) {
    UserWatch *watch = userdata;
    User *user = &watch->users.items[watch->scanned];
    watch->is_scanning = false;
    ids_clear(&watch->all);
    if (r >= 0 && !watch->has_found && user->standing == STANDING_REPLACED &&
        user->folder == FOLDER_ASIDE) {
        log_info("uid %u has passed from '%s' to '%s'", user->uid, user->name, user->entry.name);
        note_name(watch, user);
        review_all(watch);
    }
}

static void scan_from(UserWatch *watch, size_t index);

static void on_scanned_later(void *userdata, int r) {
    UserWatch *watch = userdata;
    on_scanned(watch, r);
    if (r >= 0)
        scan_from(watch, watch->scanned + 1);
}

/* Hands over the uid of each replaced user, from this one on, who has no tasks left. */
static void scan_from(UserWatch *watch, size_t index) {
    for (; index < watch->users.n && !watch->is_scanning; index++) {
        const User *user = &watch->users.items[index];
        if (user->standing != STANDING_REPLACED)
            continue;
        watch->scanned = index;
        watch->scanned_uid = user->uid;
        watch->is_scanning = true;
        watch->has_found = false;
        ids_add_range(&watch->all, 1, watch->with.core->next_id);
        const Scan scan = {.ids = &watch->all,
                           .from = user->first_task,
                           .expected = 1,
                           .depth = depth_of_theirs,
                           .visit = note_task};
        int r = history_scan(watch->with.history, &scan,
                             (Completion){.done = on_scanned_later, .userdata = watch});
        if (r != HISTORY_PENDING)
            on_scanned(watch, r);
    }
}

static void on_scan_due(void *userdata) {
    UserWatch *watch = userdata;
    if (watch->is_scanning)
        return;
    watch->n_writes = store_written(watch->with.store);
    scan_from(watch, 0);
}

/* The tools replace these files, so each change needs a new watch. */
static void watch_files(const UserWatch *watch) {
    static const char *const files[] = {"/etc/passwd", "/etc/shadow"};
    for (size_t i = 0; i < ELEMENTSOF(files); i++)
        (void)inotify_add_watch(watch->inotify.fd, files[i],
                                IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF | IN_DELETE_SELF);
}

static void on_files_changed(void *userdata, _unused_ unsigned revents) {
    UserWatch *watch = userdata;
    char events[4096];
    if (read(watch->inotify.fd, events, sizeof(events)) <= 0)
        return;
    watch_files(watch);
    watch->check_at = 0;
}

int user_watch_new(const UserWatchConfig *config, const Dict *stored, UserWatch **ret,
                   Error *error) {
    _cleanup_free_ UserWatch *watch = xnew(UserWatch);
    *watch = (UserWatch){.with = *config, .next_expiry = USEC_INFINITY};
    int r = workers_new(config->loop, 1, &watch->thread, error);
    if (r < 0)
        return r;

    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (fd < 0)
        log_warning("cannot watch /etc/passwd, so a removed account may go unnoticed for a while: "
                    "%s; raise the sysctl fs.inotify.max_user_instances",
                    strerror(errno));
    else {
        watch_start(&watch->inotify, config->loop, fd, POLLIN, on_files_changed, watch);
        watch_files(watch);
    }

    const Dict users = dict_get_dict(stored, "users");
    DICT_FOREACH (entry, &users) {
        const Dict item = dict_entry_dict(&entry);
        add_user(watch, (uid_t)dict_get_uint(&item, "uid", 0), dict_get_string(&item, "name"),
                 dict_get_uint(&item, "since", 0));
    }
    if (prepare_check(watch)) {
        look_up_all(watch);
        on_looked_up(watch);
    }
    *ret = TAKE_PTR(watch);
    return 0;
}

void user_watch_free(UserWatch *watch) {
    if (!watch)
        return;
    workers_free(TAKE_PTR(watch->thread));
    watch_close(&watch->inotify);
    timer_stop(&watch->check_timer);
    timer_stop(&watch->scan_timer);
    for (size_t i = 0; i < watch->users.n; i++) {
        free(watch->users.items[i].name);
        passwd_entry_clear(&watch->users.items[i].entry);
    }
    VECTOR_CLEAR(&watch->users);
    tdestroy(watch->uids, free);
    free(watch);
}

void user_watch_run(UserWatch *watch) {
    if (!watch)
        return;
    const Core *core = watch->with.core;
    if (prepare_check(watch))
        workers_run(watch->thread, look_up_all, on_looked_up, watch);
    if (core->now.realtime >= watch->next_expiry)
        review_all(watch);

    /* Only a write to the store can have removed a task. This turn's write is yet to come. */
    if (watch->n_replaced > 0 && !timer_is_started(&watch->scan_timer) &&
        (core_is_dirty(core) || watch->n_writes != store_written(watch->with.store)))
        timer_start(&watch->scan_timer, watch->with.loop, core->now.monotonic + SCAN_INTERVAL,
                    on_scan_due, watch);
}
