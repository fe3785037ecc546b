/* cgschedd's command line. */

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/daemon.h"
#include "daemon/files/disk.h"
#include "daemon/instance/doctor.h"
#include "daemon/instance/instance.h"

#define EXIT_USAGE 2
#define EXIT_NOT_NEEDED 3

static const char usage[] =
    "Usage: cgschedd [OPTIONS]\n"
    "The daemon of the cgsched task scheduler. `cgsched` starts it when it is needed.\n"
    "\n"
    "  --user        the user's own scheduler, in the XDG folders (the default)\n"
    "  --dir DIR     a scheduler that lives in DIR; with --user, its state folder\n"
    "  --system      the shared service\n"
    "  --shared      serve every user, and run tasks as their submitters; needs root\n"
    "  --bus         serve on the system bus, or else the user bus, as well as the socket\n"
    "  --background  detach once the socket is served\n"
    "  --if-needed   exit with 3 if no task is unfinished\n"
    "  --doctor      check this machine and exit; --json goes with it\n"
    "  --check       check the settings file and exit\n"
    "  --help, --version\n";

typedef struct Arguments {
    const char *folder;
    int user, system, shared, bus, background, if_needed, doctor, check, json, help, version;
} Arguments;

static bool parse_arguments(int argc, char **argv, Arguments *arguments) {
    const struct option options[] = {
        {"dir", required_argument, NULL, 'd'},
        {"user", no_argument, &arguments->user, 1},
        {"system", no_argument, &arguments->system, 1},
        {"shared", no_argument, &arguments->shared, 1},
        {"bus", no_argument, &arguments->bus, 1},
        {"background", no_argument, &arguments->background, 1},
        {"if-needed", no_argument, &arguments->if_needed, 1},
        {"doctor", no_argument, &arguments->doctor, 1},
        {"check", no_argument, &arguments->check, 1},
        {"json", no_argument, &arguments->json, 1},
        {"help", no_argument, &arguments->help, 1},
        {"version", no_argument, &arguments->version, 1},
        {0},
    };
    for (int c; (c = getopt_long(argc, argv, "", options, NULL)) >= 0;) {
        if (c == '?')
            return false;
        if (c == 'd')
            arguments->folder = optarg;
    }
    if (optind < argc)
        fprintf(stderr, "cgschedd: it takes options only\n");
    arguments->shared |= arguments->system;
    return optind == argc;
}

static int find_location(const Arguments *arguments, Location *location, Error *error) {
    const char *folder = arguments->folder, *variable = getenv("CGSCHED_DIR");
    if (!folder && !arguments->user && variable && *variable)
        folder = variable;
    LocationKind kind = arguments->system            ? LOCATION_SYSTEM
                        : folder && !arguments->user ? LOCATION_FOLDER
                                                     : LOCATION_USER;
    return location_init(location, kind, folder, error);
}

static void announce_readiness(Daemon *daemon, const Location *location, int *report_fd) {
    _cleanup_free_ char *notice = daemon_notice(daemon);
    _cleanup_free_ char *log = xasprintf("%s/daemon.log", location->state);
    if (location->kind == LOCATION_SYSTEM)
        unlink(SERVICE_FAILURE_FILE);
    if (notice)
        fprintf(stderr, "%s\n", notice);
    if (*report_fd >= 0)
        instance_report(TAKE_FD(*report_fd), EXIT_SUCCESS, log);
    sd_notify(false, "READY=1");
}

/* Creates a daemon and runs it until it stops. `inherited` is the service manager's socket, or
 * -1. */
static int run(const Arguments *arguments, const Location *location, int inherited, int *report_fd,
               Error *error) {
    _cleanup_(daemon_freep) Daemon *daemon = NULL;
    int r = daemon_new(location, arguments->shared, &daemon, error);
    if (r < 0)
        return r;
    if (arguments->if_needed && !daemon_has_work(daemon)) {
        r = daemon_wind_down(daemon, error);
        return r < 0 ? r : EXIT_NOT_NEEDED;
    }

    r = daemon_listen(daemon, inherited, error);
    if (r < 0)
        return r;
    if (arguments->bus)
        daemon_join_bus(daemon);
    announce_readiness(daemon, location, report_fd);

    r = daemon_run(daemon, error);
    if (r != -ERESTART)
        sd_notify(false, "STOPPING=1");
    return r;
}

/* Returns an exit status, or a negative errno. */
static int serve(const Arguments *arguments, const Location *location, int *report_fd,
                 Error *error) {
    _cleanup_close_ int inherited = instance_inherited_socket();
    if (arguments->shared && geteuid() != 0)
        return error_set(error, ERROR_ACCESS_DENIED, "only root can run a shared scheduler");
    if (chdir("/") < 0)
        return error_set_errno(error, errno, "cannot enter /");
    umask(022);

    _cleanup_(instance_unlock) InstanceLock lock;
    int r = instance_claim(location, arguments->shared, inherited >= 0, &lock, error);
    if (r < 0)
        return arguments->background && error->kind == ERROR_CONFLICT ? EXIT_SUCCESS : r;
    do
        r = run(arguments, location, inherited, report_fd, error);
    while (r == -ERESTART);
    return r;
}

/* Names the disk in the error if it is full or read-only, as that causes many misleading errors,
 * such as SQLite's "no such file". */
static void blame_disk(const Location *location, Error *error) {
    _cleanup_close_ int fd = open(location->state, O_PATH | O_DIRECTORY | O_CLOEXEC);
    DiskFault fault = fd < 0 ? DISK_FINE : disk_count_room(fd, geteuid(), DISK_MARGIN);
    if (fault != DISK_FINE)
        error_prefix(error, "the disk of %s %s: ", location->state, disk_fault_text(fault));
}

/* Returns the exit status of a mode that only prints: `status`, unless its output was lost. */
static int finish_output(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("cgschedd: cannot write the output");
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    Arguments arguments = {0};
    if (!parse_arguments(argc, argv, &arguments)) {
        fputs("see: cgschedd --help\n", stderr);
        return EXIT_USAGE;
    }
    if (arguments.help || arguments.version) {
        fputs(arguments.help ? usage : "cgschedd " CGSCHED_VERSION "\n", stdout);
        return finish_output(EXIT_SUCCESS);
    }

    _cleanup_(location_clear) Location location = {0};
    Error error;
    int report_fd = -1, r = find_location(&arguments, &location, &error);
    if (r >= 0 && arguments.doctor)
        return finish_output(doctor_run(&location, arguments.json));
    if (r >= 0 && arguments.check)
        return finish_output(doctor_check_settings(&location));
    arguments.shared |= r >= 0 && instance_was_shared(&location);
    if (r >= 0 && arguments.background)
        r = report_fd = instance_detach(&error);
    if (r >= 0 && (r = serve(&arguments, &location, &report_fd, &error)) < 0)
        blame_disk(&location, &error);

    if (r < 0 && location.kind == LOCATION_SYSTEM && error.kind != ERROR_CONFLICT)
        (void)file_write(SERVICE_FAILURE_FILE, 0644, error.message, strlen(error.message));

    /* The client that started us shows the message as its own. */
    if (r < 0 && report_fd >= 0)
        fprintf(stderr, "%s\n", error.message);
    else if (r < 0)
        log_error("%s", error.message);
    if (report_fd >= 0)
        instance_report(report_fd, r < 0 ? EXIT_FAILURE : r, NULL);
    return r < 0 ? EXIT_FAILURE : r;
}
