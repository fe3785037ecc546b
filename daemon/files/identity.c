/* Ties the data folder to a store. Ids start again at 1 in a new store, so the files of an earlier
 * one, and its tasks that still run, must not be mistaken for the new store's. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/file-identity.h"
#include "base/log.h"
#include "daemon/files/data-private.h"

static void make_tag(Data *data) {
    uint32_t bits = (uint32_t)clock_now(CLOCK_REALTIME);
    (void)!getrandom(&bits, sizeof(bits), 0);
    snprintf(data->tag, sizeof(data->tag), ".%08" PRIx32, bits);
}

static void set_aside(const UserFolder *user_folder, const char *name) {
    _cleanup_free_ char *from = xasprintf("%s/%u/%s", user_folder->root, user_folder->uid, name);
    _cleanup_free_ char *to = xasprintf("%s.before%s", from, user_folder->tag);
    USER_FOLDER_ENTER(user_folder);
    int r = user_folder_rename(user_folder, from, to);
    if (r >= 0)
        log_warning("the queue is new, so an earlier one's %s were moved to %s", name, to);
    else if (r != -ENOENT)
        log_warning("cannot move an earlier queue's %s out of the way: %s", from, strerror(-r));
}

static void set_aside_all(const Data *data) {
    _cleanup_(closedirp) DIR *root = opendir(data->root);
    for (UserFolder user_folder; data_next_user_folder(data, root, &user_folder);) {
        set_aside(&user_folder, "logs");
        set_aside(&user_folder, "results");
    }
}

static bool is_same_folder(const char *a, const char *b) {
    struct stat x, y;
    return streq(a, b) || (stat(a, &x) == 0 && stat(b, &y) == 0 && is_same_file(&x, &y));
}

bool data_identify(Data *data, const Core *core, const Dict *stored, Dict *ret) {
    const char *path = dict_get_string(stored, "path");
    snprintf(data->tag, sizeof(data->tag), "%s", dict_get_string(stored, "tag") ?: "");
    data->moved_at = dict_get_uint(stored, "moved_at", 0);

    /* A store from before there were tags gets one when no task runs under the old names. */
    if (!*data->tag && list_is_empty(&core->attempts))
        make_tag(data);
    if (!path && core->next_id == 1)
        set_aside_all(data);
    if (path && !is_same_folder(path, data->root))
        data->moved_at = core->now.realtime;

    dict_add_string(ret, "path", data->root);
    dict_add_string(ret, "tag", data->tag);
    dict_add_uint(ret, "moved_at", data->moved_at);
    return !dict_equal(ret, stored);
}
