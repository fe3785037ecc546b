#include "cgroup/modify.h"

#include <libcgroup.h>
#include <pthread.h>

/* Every release since 2.0 exports this, but only 3.x declares it. */
int libcgroup_controller_version(const char *controller,
                                 int *ret) __asm__("cgroup_get_controller_version");

static void initialize(void) {
    /* Its log would go to stdout; failures reach the caller anyway. */
    cgroup_set_default_logger(0);
    (void)cgroup_init();
}

int controller_version(Controller controller) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    int version = 0;
    return libcgroup_controller_version(controller_names[controller], &version) == 0 ? version : 0;
}

static int to_errno(int result) {
    if (result == ECGOTHER && cgroup_get_last_errno() > 0)
        return -cgroup_get_last_errno();
    if (result == ECGROUPVALUENOTEXIST)
        return -ENOENT;
    return result == 0 ? 0 : -EIO;
}

static int modify_one(const CgroupSetting *setting, void *name) {
    /* On a hybrid host libcgroup would write to the v1 hierarchy of that name. */
    if (controller_version(setting->controller) != 2)
        return -EOPNOTSUPP;

    struct cgroup *group = cgroup_new_cgroup(name);
    struct cgroup_controller *controller =
        group ? cgroup_add_controller(group, controller_names[setting->controller]) : NULL;
    int r = controller ? 0 : -ENOMEM;
    if (r >= 0)
        r = to_errno(cgroup_add_value_string(controller, setting->file, setting->value));
    if (r >= 0)
        r = to_errno(cgroup_modify_cgroup(group));
    cgroup_free(&group);
    return r == -ENOENT && setting->optional ? 0 : r;
}

int cgroup_modify(const char *name, const CgroupLimits *limits, unsigned controllers) {
    return cgroup_each_setting(limits, controllers, modify_one, (void *)name);
}
