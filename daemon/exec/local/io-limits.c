#include "daemon/exec/local/io-limits.h"

#include "base/log.h"
#include "cgroup/io.h"

/* A file system's journal waits for a throttled task's writes, and every other writer with it. */
#define LOWEST_RATE ((uint64_t)1 << 20)

static bool has_controller(const Local *local) {
    return controllers_have(local->root->controllers, CONTROLLER_IO);
}

Enforcement io_limits_enforcement(const Local *local, Limit limit) {
    _cleanup_buffer_ Buffer others = {0};
    return has_controller(local) && (limit == LIMIT_ON_IO || io_count_weighing_disks(&others) > 0)
               ? ENFORCED_CGROUP
               : ENFORCED_NONE;
}

int io_limits_check(const Spec *spec, Error *error) {
    if (spec->io_max == 0 || spec->io_max >= LOWEST_RATE)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "--io-max %s would stall others who write to the same file system\n"
                     "give at least %s, or 0 for no limit",
                     format_size(spec->io_max).text, format_size(LOWEST_RATE).text);
}

static void add_missing_controller(const char *option, Buffer *gaps) {
    buffer_printf(gaps,
                  "--%s is not enforced here, as tasks have no io controller\n"
                  "'cgsched doctor' tells how to get it%c",
                  option, '\0');
}

void io_limits_list_gaps(const Local *local, const Spec *spec, Buffer *gaps) {
    if (spec->io_max > 0 && !has_controller(local))
        add_missing_controller("io-max", gaps);
    if (spec->io_weight == 0)
        return;
    if (!has_controller(local)) {
        add_missing_controller("io-weight", gaps);
        return;
    }
    _cleanup_buffer_ Buffer others = {0};
    if (io_count_weighing_disks(&others) == 0 || others.size > 0)
        buffer_printf(gaps, "--io-weight is not enforced on %s, for lack of BFQ or iocost\n%s%c",
                      others.size > 0 ? others.data : "any disk", IO_WEIGHT_REMEDY, '\0');
}

void io_limits_plan(Run *run) {
    const Spec *spec = run->attempt->task->spec;
    run->enforced[LIMIT_ON_IO] =
        spec->io_max > 0 ? io_limits_enforcement(run->local, LIMIT_ON_IO) : ENFORCED_NONE;
    run->enforced[LIMIT_ON_IO_WEIGHT] =
        spec->io_weight > 0 ? io_limits_enforcement(run->local, LIMIT_ON_IO_WEIGHT) : ENFORCED_NONE;
    run->had_io_limits |= spec->io_max > 0 || spec->io_weight > 0;
}

int io_limits_set(const Run *run) {
    const Spec *spec = run->attempt->task->spec;
    if (!has_controller(run->local))
        return 0;
    int r = spec->io_max > 0 ? cgroup_limit_io(run_cgroup(run), spec->io_max) : 0;
    return r >= 0 && spec->io_weight > 0 ? cgroup_weigh_io(run_cgroup(run), spec->io_weight) : r;
}

/* An adopted run may have limits that `set` took away just before the last daemon died. */
static bool may_have_limits(const Run *run) {
    char text[2];
    return has_controller(run->local) &&
           (run->had_io_limits ||
            (run->adopted &&
             (cgroup_read(run_cgroup(run), "io.max", text, sizeof(text)) < 0 || *text != '\0')));
}

void io_limits_change(Run *run) {
    const Spec *spec = run->attempt->task->spec;
    if (!may_have_limits(run))
        return;
    int r = cgroup_limit_io(run_cgroup(run), run->attempt->stop == STOP_KILL ? 0 : spec->io_max);
    if (r >= 0)
        r = cgroup_weigh_io(run_cgroup(run), spec->io_weight);
    if (r < 0 && r != -ENOENT) {
        log_warning("cannot change the I/O limits of attempt %s: %s", run->name, strerror(-r));
        run->enforced[LIMIT_ON_IO] = run->enforced[LIMIT_ON_IO_WEIGHT] = ENFORCED_NONE;
    }
}

void io_limits_lift(Run *run) {
    if (run->enforced[LIMIT_ON_IO] == ENFORCED_CGROUP)
        (void)cgroup_limit_io(run_cgroup(run), 0);
}
