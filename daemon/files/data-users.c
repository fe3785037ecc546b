/* Finds each user's folder within the data folder. */

#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "daemon/files/data-private.h"

#define NOBODY 65534

UserFolder data_user_folder(const Data *data, const Batch *batch) {
    UserFolder user_folder = data_user_folder_of_user(data, batch->owner->uid);
    user_folder.gid = batch->credentials.gid;
    return user_folder;
}

/* The group is a placeholder, so do not create files with this; see data_user_folder(). */
UserFolder data_user_folder_of_user(const Data *data, uid_t uid) {
    return (UserFolder){data->root, data->config.shared, uid, NOBODY, data->tag, &data->disowned};
}

bool data_next_user_folder(const Data *data, DIR *root, UserFolder *ret) {
    for (const struct dirent *entry; root && (entry = readdir(root));) {
        int64_t uid;
        if (parse_integer(entry->d_name, &uid, NULL) < 0 || uid < 0 || uid >= UINT32_MAX)
            continue;
        *ret = data_user_folder_of_user(data, (uid_t)uid);
        return true;
    }
    return false;
}

int data_move_user_folder(Data *data, uid_t uid, const char *name, bool aside) {
    _cleanup_free_ char *usual = xasprintf("%s/%u", data->root, (unsigned)uid);
    _cleanup_free_ char *former = xasprintf("%s/" FORMER_USERS_FOLDER "/%s", data->root, name);
    const char *from = aside ? usual : former, *to = aside ? former : usual;
    if (access(from, F_OK) < 0)
        return errno == ENOENT ? 0 : -errno;
    int r = make_folders_above(former, 0700);
    if (r < 0)
        return r;
    memset(data->known, 0, sizeof(data->known));
    return rename(from, to) < 0 ? -errno : 0;
}
