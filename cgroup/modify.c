#include "cgroup/modify.h"

#ifdef HAVE_LIBCGROUP
#include <libcgroup.h>
#include <pthread.h>
#endif
#include <limits.h>
#include <mntent.h>
#include <stdio.h>

typedef struct Target {
    const char *folder;
    size_t mount_size;
} Target;

int controller_version(Controller controller) {
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return 0;

    int version = 0;
    struct mntent mount;
    char text[PATH_MAX];
    while (version == 0 && getmntent_r(mounts, &mount, text, sizeof(text))) {
        if (streq(mount.mnt_type, "cgroup") && hasmntopt(&mount, controller_names[controller]))
            version = 1;
        else if (streq(mount.mnt_type, "cgroup2") &&
                 controllers_have(cgroup_controllers(cgroup_at(AT_FDCWD, mount.mnt_dir)),
                                  controller))
            version = 2;
    }
    endmntent(mounts);
    return version;
}

#ifdef HAVE_LIBCGROUP
static void initialize(void) {
    /* Silence libcgroup, which would log to stdout. Failures reach the caller anyway. */
    cgroup_set_default_logger(0);
    (void)cgroup_init();
}

static bool modify_with_library(const char *name, const CgroupSetting *setting) {
    /* On a hybrid host libcgroup would write to the v1 hierarchy of that name. */
    if (controller_version(setting->controller) != 2)
        return false;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    struct cgroup *group = cgroup_new_cgroup(name);
    struct cgroup_controller *controller =
        group ? cgroup_add_controller(group, controller_names[setting->controller]) : NULL;
    bool done = controller &&
                cgroup_add_value_string(controller, setting->file, setting->value) == 0 &&
                cgroup_modify_cgroup(group) == 0;
    cgroup_free(&group);
    return done;
}
#else
static bool modify_with_library(_unused_ const char *name, _unused_ const CgroupSetting *setting) {
    return false;
}
#endif

/* Falls back to writing the file, as libcgroup does not understand every container's mounts. */
static int modify_one(const CgroupSetting *setting, void *userdata) {
    const Target *target = userdata;
    if (modify_with_library(target->folder + target->mount_size, setting))
        return 0;
    int r = cgroup_write(cgroup_at(AT_FDCWD, target->folder), setting->file, setting->value);
    return r == -ENOENT && setting->optional ? 0 : r;
}

int cgroup_modify(const char *folder, size_t mount_size, const CgroupLimits *limits,
                  unsigned controllers) {
    return cgroup_each_setting(limits, controllers, modify_one, &(Target){folder, mount_size});
}
