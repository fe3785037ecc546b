/* A symbolic link in `data-dir` names the state folder of the scheduler that has it. Any other
 * keeps the name of its subfolder as a link in its own state folder. So it stays there when that
 * folder is moved, or the first scheduler is removed. */

#include "daemon/instance/data-dir.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/file-identity.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/store/store.h"

/* Where no link can be made, as on a full disk, the folder counts as this scheduler's. */
static bool is_taken(const Location *location, const char *data_dir) {
    _cleanup_free_ char *link = xasprintf("%s/owner-%u", data_dir, (unsigned)geteuid());
    _cleanup_free_ char *store = xasprintf("%s/" STORE_FILE, location->state);
    struct stat owner, own;
    if (make_folders(data_dir, 0700) < 0 || symlink(location->state, link) == 0 || errno != EEXIST)
        return false;
    if (stat(link, &owner) == 0)
        return stat(location->state, &own) == 0 && !is_same_file(&owner, &own);

    /* The owner is out of sight. A scheduler that has run before is taken to be it, moved. */
    if (access(store, F_OK) < 0)
        return true;
    if (unlink(link) == 0)
        (void)!symlink(location->state, link);
    return false;
}

int data_dir_claim(const Location *location, const char *data_dir, char **ret, Error *error) {
    _cleanup_free_ char *note = xasprintf("%s/data-subfolder", location->state);
    char name[NAME_MAX + 1] = "";
    if (readlink(note, name, NAME_MAX) < 0 && is_taken(location, data_dir)) {
        snprintf(name, sizeof(name), "scheduler-%016" PRIx64,
                 (uint64_t)XXH64(location->state, strlen(location->state), 0));
        if (symlink(name, note) < 0)
            return error_set_errno(error, errno, "cannot make %s", note);
        log_warning("another scheduler has %s, so this one's logs and results go to %s in it",
                    data_dir, name);
    }
    *ret = *name ? xasprintf("%s/%s", data_dir, name) : xstrdup(data_dir);
    return 0;
}
