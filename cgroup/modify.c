#include "cgroup/modify.h"

#include <libcgroup.h>
#include <pthread.h>

typedef struct Target {
    const char *folder;
    size_t mount_size;
} Target;

/* Every release of libcgroup since 2.0 exports this, but only 3.x declares it. */
int libcgroup_controller_version(const char *controller,
                                 int *ret) __asm__("cgroup_get_controller_version");

static void initialize(void) {
    /* Silence libcgroup, which would log to stdout. Failures reach the caller anyway. */
    cgroup_set_default_logger(0);
    (void)cgroup_init();
}

int controller_version(Controller controller) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    int version = 0;
    return libcgroup_controller_version(controller_names[controller], &version) == 0 ? version : 0;
}

static bool modify_with_library(const char *name, const CgroupSetting *setting) {
    /* On a hybrid host libcgroup would write to the v1 hierarchy of that name. */
    if (controller_version(setting->controller) != 2)
        return false;

    struct cgroup *group = cgroup_new_cgroup(name);
    struct cgroup_controller *controller =
        group ? cgroup_add_controller(group, controller_names[setting->controller]) : NULL;
    bool done = controller &&
                cgroup_add_value_string(controller, setting->file, setting->value) == 0 &&
                cgroup_modify_cgroup(group) == 0;
    cgroup_free(&group);
    return done;
}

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
