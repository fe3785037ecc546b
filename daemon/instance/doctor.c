/* Each check does what a daemon would do, with the daemon's own code, so that the two cannot
 * disagree. Those that need a cgroup use a throwaway one, where the scheduler's is or would be. */

#include "daemon/instance/doctor.h"

#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"
#include "cgroup/fork.h"
#include "cgroup/io.h"
#include "cgroup/modify.h"
#include "daemon/config/overrides.h"
#include "daemon/exec/local/cgroup-root.h"
#include "daemon/exec/local/connect.h"
#include "daemon/exec/local/logind.h"
#include "daemon/exec/local/subreaper-root.h"
#include "daemon/exec/local/systemd.h"
#include "daemon/files/disk.h"
#include "daemon/gpu/filter.h"
#include "daemon/gpu/sample.h"
#include "daemon/instance/instance.h"
#include "daemon/loop/loop.h"
#include "daemon/store/reserved-space.h"
#include "protocol/keeper.h"

#define TAKES_CGROUP "it takes a cgroup, as said above"

typedef enum Finding {
    FINDING_OK,
    FINDING_WARNING, /* a scheduler can run, but lacks a feature */
    FINDING_FAILED,
} Finding;

typedef struct Doctor {
    const Location *location;
    json_t *checks; /* NULL if they are printed as they come */
    bool failed;
    Settings settings;
    Buffer parent; /* the folder of the cgroup that the probe is made in; or empty */
    char *probe;   /* or NULL */
    unsigned controllers;
    bool has_no_cgroups;
} Doctor;

static json_t *json_text(const char *text, size_t size) {
    _cleanup_buffer_ Buffer valid = {0};
    text_append_utf8(&valid, text, size);
    return json_string(buffer_string(&valid));
}

static void print_line(const char *finding, const char *name, const char *text, size_t size) {
    _cleanup_buffer_ Buffer safe = {0};
    text_append_printable(&safe, text, size);
    printf("%-8s %-12s %s\n", finding, name, buffer_string(&safe));
}

/* As in an Error, a second line of the text gives the way out. */
_printf_(4, 5) static void report(Doctor *doctor, const char *name, Finding finding,
                                  const char *format, ...) {
    static const char *const findings[] = {"ok", "warning", "failed"};
    _cleanup_buffer_ Buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    const char *detail = buffer_string(&text), *fix = strchr(detail, '\n');
    size_t size = strcspn(detail, "\n");
    fix = fix ? fix + 1 : NULL;

    doctor->failed |= finding == FINDING_FAILED;
    if (doctor->checks) {
        json_array_append_new(doctor->checks,
                              json_pack("{ss ss so so}", "check", name, "status", findings[finding],
                                        "detail", json_text(detail, size), "fix",
                                        fix ? json_text(fix, strlen(fix)) : json_null()));
        return;
    }
    print_line(findings[finding], name, detail, size);
    if (fix)
        print_line("", "", fix, strlen(fix));
}

static void report_result(Doctor *doctor, const char *name, int r, const Error *error,
                          const char *success) {
    report(doctor, name, r < 0 ? FINDING_FAILED : FINDING_OK, "%s",
           r < 0 ? error->message : success);
}

static void check_kernel(Doctor *doctor) {
    struct utsname system;
    char *rest;
    uname(&system);
    long major = strtol(system.release, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    /* Vendors add features to old kernels, so it is the other checks that decide. */
    bool old = major < 5 || (major == 5 && minor < 4);
    report(doctor, "kernel", old ? FINDING_WARNING : FINDING_OK, "Linux %s%s", system.release,
           old ? "\ncgsched needs what Linux 5.4 added: upgrade the kernel" : "");
}

/* Containers refuse both io_uring and clone3. What takes their place costs only a little speed. */
static void check_system_calls(Doctor *doctor) {
    Error error;
    _cleanup_(loop_freep) Loop *loop = NULL;
    int r = loop_new(&loop, &error);
    report_result(doctor, "io_uring", r, &error,
                  r >= 0 && streq(loop_poller_name(loop), "epoll")
                      ? "refused here, so the event loop uses epoll"
                      : "allowed, and the event loop uses it");
    report(doctor, "clone3", FINDING_OK, "%s",
           clone3_is_allowed() ? "allowed" : "refused here, so tasks are started by clone");
}

static void check_programs(Doctor *doctor) {
    Error error;
    _cleanup_buffer_ Buffer keeper = {0};
    int r = helper_find_program(KEEPER_PROGRAM, &keeper, &error);
    report_result(doctor, "keeper", r, &error, buffer_string(&keeper));
}

static void check_settings(Doctor *doctor) {
    Error error;
    const char *path = doctor->location->settings;
    if (settings_load(&doctor->settings, path, &error) < 0)
        report(doctor, "settings", FINDING_FAILED, "%s", error.message);
    else
        report(doctor, "settings", FINDING_OK, "%s%s", path,
               access(path, F_OK) < 0 ? " is absent, so the defaults hold" : "");
    STRING_LIST_FOREACH (warning, string_list_of(&doctor->settings.warnings))
        report(doctor, "settings", FINDING_WARNING, "%s", warning);
}

static void check_state(Doctor *doctor) {
    Error error;
    int r = instance_check_folder(doctor->location, &error)
                ?: instance_check_host(doctor->location, &error);
    report_result(doctor, "state", r, &error, doctor->location->state);
}

static void check_service_failure(Doctor *doctor) {
    Error error;
    if (doctor->location->kind == LOCATION_SYSTEM && location_service_is_down(&error))
        report(doctor, "service", FINDING_FAILED, "%s", error.message);
}

static void check_overrides(Doctor *doctor) {
    _cleanup_dict_ Dict overrides = {0}, explained = {0};
    overrides_recall(doctor->location, &overrides);
    overrides_explain(&overrides, &doctor->settings, &explained);
    DICT_FOREACH (entry, &explained) {
        const Dict item = dict_entry_dict(&entry);
        report(doctor, "pool", dict_get_bool(&item, "conflicts") ? FINDING_WARNING : FINDING_OK,
               "%s\n%s", dict_get_string(&item, "message"), dict_get_string(&item, "fix"));
    }
}

/* A folder that is not there yet would be made on the disk of the nearest one above. */
static DiskFault examine_disk(const char *folder, uint64_t margin) {
    _cleanup_free_ char *path = xstrdup(folder);
    _cleanup_close_ int fd = -1;
    bool is_own = true;
    for (char *slash; (fd = open(*path ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 &&
                      (slash = strrchr(path, '/'));
         is_own = false)
        *slash = '\0';
    return is_own ? disk_probe(fd, geteuid(), margin) : disk_count_room(fd, geteuid(), margin);
}

static void check_disk(Doctor *doctor) {
    const Location *location = doctor->location;
    const char *const folders[] = {location->state, doctor->settings.data ?: location->data};
    uint64_t margin = DISK_MARGIN + reserved_space_spent_in(location->state);
    for (size_t i = 0; i < ELEMENTSOF(folders); i++) {
        DiskFault fault = examine_disk(folders[i], margin);
        if (fault == DISK_FINE)
            continue;
        report(doctor, "disk", FINDING_FAILED, "the disk of %s %s\n%s", folders[i],
               disk_fault_text(fault), disk_fault_remedy(fault));
        return;
    }
    report(doctor, "disk", FINDING_OK, "there is room for the store, logs and results");
}

/* Finds the cgroup to make the probe in. Returns 1 if that is a scheduler's cgroup root, and 0 if
 * it is the cgroup in which one would be made. */
static int find_parent(Doctor *doctor, Error *error) {
    /* Leave the login session, as the daemon does: from there a user cannot fork into a scope. */
    bool scoped = systemd_is_at_hand();
    int r =
        scoped ? systemd_start_scope("cgsched-doctor", "cgsched doctor", getpid(), true, error) : 0;
    if (r < 0)
        return r;
    if (cgroup_root_recall(doctor->location, &doctor->parent))
        return true;
    r = cgroup_root_find_caller(&doctor->parent, error);
    return r < 0 ? r : scoped;
}

static int kill_in(Cgroup probe) {
    _cleanup_close_ int fd = cgroup_open(probe), pidfd = -1;
    pid_t pid = fd < 0 ? fd : cgroup_fork(fd, &pidfd);
    if (pid == 0) {
        alarm(10); /* in case the kill fails */
        pause();
        _exit(EXIT_FAILURE);
    }
    int r = pid < 0 ? pid : cgroup_kill(probe);
    siginfo_t status;
    if (pid > 0)
        waitid(P_PIDFD, (id_t)pidfd, &status, WEXITED);
    return r < 0 ? r : cgroup_wait_empty(probe, 5 * USEC_PER_SEC);
}

static void check_kill(Doctor *doctor) {
    int r = kill_in(cgroup_at(AT_FDCWD, doctor->probe));
    if (r < 0)
        report(doctor, "cgroup.kill", FINDING_FAILED,
               "cannot start and kill a process in %s: %s\n"
               "run from a cgroup that is yours, or as root",
               doctor->probe, strerror(-r));
    else
        report(doctor, "cgroup.kill", FINDING_OK, "ended a process that was born in a new cgroup");
}

/* Only root can try what the shared service does, so for others just report on its cgroup. */
static bool check_service(Doctor *doctor) {
    if (!cgroup_root_recall(doctor->location, &doctor->parent)) {
        report(doctor, "cgroup", FINDING_WARNING,
               "the shared service has not started\nrun this as root for all checks");
        return false;
    }
    doctor->controllers = cgroup_controllers(cgroup_at(AT_FDCWD, doctor->parent.data));
    report(doctor, "cgroup", FINDING_OK, "the shared service has %s", doctor->parent.data);
    return true;
}

/* `refusal` says why no cgroup can be made. A private scheduler does without. */
static void check_subreapers(Doctor *doctor, const Error *refusal) {
    const char *needed_by = doctor->settings.strict ? "the settings say 'strict = yes'" : NULL;
    if (doctor->location->kind == LOCATION_SYSTEM || instance_was_shared(doctor->location))
        needed_by = "the scheduler is shared";
    if (needed_by) {
        report(doctor, "cgroup", FINDING_FAILED, "no task can run, as %s, but %s", needed_by,
               refusal->message);
        return;
    }
    Error error;
    doctor->has_no_cgroups = true;
    report(doctor, "cgroup", FINDING_WARNING, "none, so " SUBREAPER_WEAKNESSES ": %s",
           refusal->message);
    report_result(doctor, "subreaper", subreaper_root_check(&error), &error,
                  "one holds each task, so a double fork or setsid leaves no survivor");
}

/* Returns whether the controllers are known. */
static bool check_cgroup(Doctor *doctor) {
    if (doctor->location->kind == LOCATION_SYSTEM && geteuid() != 0)
        return check_service(doctor);

    Error error;
    int is_root = find_parent(doctor, &error);
    const char *parent = buffer_string(&doctor->parent);
    _cleanup_free_ char *probe = xasprintf("%s/cgsched-doctor-%d", parent, getpid());
    if (is_root < 0 || cgroup_root_make(probe, &error) < 0) {
        if (error.kind == ERROR_NOT_SUPPORTED)
            check_subreapers(doctor, &error);
        else
            report(doctor, "cgroup", FINDING_FAILED, "%s", error.message);
        return doctor->has_no_cgroups;
    }
    report(doctor, "cgroup", FINDING_OK, "v2, writable below %s", parent);
    if (subreaper_root_is_in_use(doctor->location))
        report(doctor, "subreaper", FINDING_WARNING,
               "this scheduler was started where it could make no cgroup, and still does without\n"
               "once no task runs, 'cgsched stop' has the next command start it anew");
    doctor->controllers = cgroup_controllers(cgroup_at(AT_FDCWD, is_root ? parent : probe));
    doctor->probe = TAKE_PTR(probe);
    check_kill(doctor);
    return true;
}

static const char *why_missing(Controller controller) {
    int version = controller_version(controller);
    if (version == 1)
        return "it is on cgroup v1: boot with systemd.unified_cgroup_hierarchy=1";
    if (version != 2)
        return "the kernel or the container does not offer it: look for cgroup_disable= in "
               "/proc/cmdline, or at the container's settings";
    if (systemd_is_at_hand())
        return "it is not delegated to you: root can add it to Delegate= with "
               "'systemctl edit user@.service'";
    return "the cgroup above does not hand it on: add it to that one's cgroup.subtree_control";
}

static void check_controllers(Doctor *doctor) {
    static const struct {
        Controller controller;
        const char *option, *fallback;
    } uses[] = {
        {CONTROLLER_CPU, "--cpus", "keeps a task to whole cores by affinity"},
        {CONTROLLER_CPUSET, "--pin", "falls back to affinity, which a task can undo"},
        {CONTROLLER_MEMORY, "--mem", "is held by sampling, and all tasks together have no cap"},
        {CONTROLLER_PIDS, "--pids", "is held by sampling, and has no default"},
        {CONTROLLER_IO, "--io-max", "is not enforced, nor is --io-weight"},
    };
    for (size_t i = 0; i < ELEMENTSOF(uses); i++) {
        const char *name = controller_names[uses[i].controller];
        if (controllers_have(doctor->controllers, uses[i].controller))
            report(doctor, name, FINDING_OK, "the controller holds %s", uses[i].option);
        else
            report(doctor, name, FINDING_WARNING, "no controller, so %s %s\n%s", uses[i].option,
                   doctor->settings.strict ? "is refused (strict = yes)" : uses[i].fallback,
                   doctor->has_no_cgroups ? TAKES_CGROUP : why_missing(uses[i].controller));
    }
}

static void check_io_weight(Doctor *doctor) {
    _cleanup_buffer_ Buffer others = {0};
    if (!controllers_have(doctor->controllers, CONTROLLER_IO))
        return;
    if (io_count_weighing_disks(&others) > 0 && others.size == 0)
        report(doctor, "io.weight", FINDING_OK, "every disk honours --io-weight");
    else
        report(doctor, "io.weight", FINDING_WARNING,
               "--io-weight is not enforced on %s, for lack of BFQ or iocost\n" IO_WEIGHT_REMEDY,
               others.size > 0 ? others.data : "any disk");
}

static void check_filter(Doctor *doctor, Gpus *gpus) {
    _cleanup_close_ int fd = cgroup_open(cgroup_at(AT_FDCWD, doctor->probe));
    bool needed = gpus_count(gpus) > 0 || gpus_fault(gpus);
    if (needed ? gpus_can_confine(gpus, fd) : device_filter_works(fd))
        report(doctor, "bpf", FINDING_OK, "a device filter can keep tasks to their own GPUs");
    else if (!needed)
        report(doctor, "bpf", FINDING_OK, "no device filter, and no GPU that would need one");
    else
        report(doctor, "bpf", FINDING_WARNING,
               "no device filter, so GPUs are assigned by environment alone\n%s",
               geteuid() != 0 ? "it takes root: use the shared service, cgsched.service"
                              : "it takes CAP_BPF, CAP_NET_ADMIN and a device node for each GPU");
}

static void check_gpu_health(Doctor *doctor, const Gpus *gpus) {
    _cleanup_(gpu_sample_clear) GpuSample sample;
    GpuSampler *sampler = gpu_sampler_new(gpus);
    gpu_sampler_take(sampler, NULL, &sample);
    gpu_sampler_free(sampler);
    for (size_t i = 0; i < sample.readings.n; i++)
        if (sample.readings.items[i].fault)
            report(doctor, "gpus", FINDING_WARNING,
                   "GPU %zu gets no tasks: %s\nsee what the kernel's log says; it is used again "
                   "once it works",
                   i, sample.readings.items[i].fault);
}

/* Reports on the GPU whose shares are held worst. */
static void check_gpu_memory(Doctor *doctor, const Gpus *gpus) {
    const unsigned *controllers = doctor->has_no_cgroups ? NULL : &doctor->controllers;
    const Enforcement weak[] = {ENFORCED_NONE, ENFORCED_SAMPLED};
    for (size_t k = 0; k < ELEMENTSOF(weak); k++)
        for (size_t i = 0; i < gpus_count(gpus); i++) {
            if (gpus_memory_means(gpus, i, controllers) != weak[k])
                continue;
            report(doctor, "gpu memory", FINDING_WARNING, "a share of GPU %zu %s\n%s", i,
                   doctor->settings.strict    ? "is refused (strict = yes)"
                   : weak[k] == ENFORCED_NONE ? "is only a reservation"
                                              : "is held by sampling",
                   controllers || weak[k] == ENFORCED_NONE ? gpus_memory_remedy(gpus, i)
                                                           : TAKES_CGROUP);
            return;
        }
    report(doctor, "gpu memory", FINDING_OK, "allocations past a task's share fail");
}

static void check_gpus(Doctor *doctor) {
    Error error;
    Gpus *gpus;
    if (gpus_new(&doctor->settings, &gpus, &error) < 0) {
        report(doctor, "gpus", FINDING_FAILED, "%s", error.message);
        return;
    }
    _cleanup_buffer_ Buffer list = {0};
    for (size_t i = 0; i < gpus_count(gpus); i++) {
        const GpuInfo *gpu = gpus_get(gpus, i);
        buffer_printf(&list, "%s%s", i > 0 ? ", " : "", gpu->name);
        if (gpu->memory > 0)
            buffer_printf(&list, " (%s)", format_size(gpu->memory).text);
    }
    if (gpus_fault(gpus))
        report(doctor, "gpus", FINDING_WARNING, "%s", gpus_fault(gpus));
    if (list.size > 0 || !gpus_fault(gpus))
        report(doctor, "gpus", FINDING_OK, "%s", list.size > 0 ? list.data : "none found");
    if (gpus_count(gpus) > 0) {
        check_gpu_health(doctor, gpus);
        check_gpu_memory(doctor, gpus);
    }
    if (doctor->probe)
        check_filter(doctor, gpus);
    gpus_free(gpus);
}

static void check_linger(Doctor *doctor) {
    _cleanup_free_ char *file = NULL;
    if (doctor->location->kind !=
        LOCATION_SYSTEM) /* then doctor is in a scope, as the keeper would be */
        file = systemd_linger_file(getpid());
    if (file && access(file, F_OK) < 0)
        report(doctor, "linger", FINDING_WARNING, LINGER_WARNING);
    else if (doctor->parent.size > 0 && !doctor->has_no_cgroups)
        report(doctor, "linger", FINDING_OK, "tasks run on after you log out");
}

/* A private scheduler needs linger anyway, which keeps those files too. */
static void check_ipc(Doctor *doctor) {
    if (doctor->location->kind != LOCATION_SYSTEM)
        return;
    if (logind_removes_ipc())
        report(doctor, "RemoveIPC", FINDING_WARNING,
               "at a user's last logout, logind deletes the /dev/shm files and semaphores of their "
               "running tasks\nset RemoveIPC=no in /etc/systemd/logind.conf, and run 'systemctl "
               "restart systemd-logind cgsched'");
    else
        report(doctor, "RemoveIPC", FINDING_OK, "tasks keep their /dev/shm files after a logout");
}

int doctor_run(const Location *location, bool json) {
    Doctor doctor = {.location = location, .checks = json ? json_array() : NULL};
    check_kernel(&doctor);
    check_system_calls(&doctor);
    check_programs(&doctor);
    check_settings(&doctor);
    check_state(&doctor);
    check_service_failure(&doctor);
    check_overrides(&doctor);
    check_disk(&doctor);
    if (check_cgroup(&doctor))
        check_controllers(&doctor);
    check_io_weight(&doctor);
    check_gpus(&doctor);
    check_linger(&doctor);
    check_ipc(&doctor);

    if (doctor.probe)
        (void)cgroup_remove(cgroup_at(AT_FDCWD, doctor.probe));
    if (doctor.checks) {
        json_dumpf(doctor.checks, stdout, JSON_INDENT(2));
        putchar('\n');
    }
    json_decref(doctor.checks);
    settings_clear(&doctor.settings);
    buffer_clear(&doctor.parent);
    free(doctor.probe);
    return doctor.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int doctor_check_settings(const Location *location) {
    _cleanup_(settings_clear) Settings settings;
    _cleanup_buffer_ Buffer lines = {0};
    Error error;
    int r = settings_load(&settings, location->settings, &error);
    STRING_LIST_FOREACH (warning, string_list_of(&settings.warnings))
        buffer_printf(&lines, "%s\n", warning);
    if (r < 0)
        buffer_printf(&lines, "%s\n", error.message);
    for (char *rest = lines.data, *line; rest && (line = strtok_r(rest, "\n", &rest));) {
        _cleanup_buffer_ Buffer printable = {0};
        text_append_printable(&printable, line, strlen(line));
        fprintf(stderr, "%s\n", buffer_string(&printable));
    }
    if (r >= 0)
        printf("%s %s\n", location->settings,
               access(location->settings, F_OK) < 0 ? "is absent, so the defaults hold"
                                                    : "is good");
    return r < 0 ? 2 : EXIT_SUCCESS;
}
