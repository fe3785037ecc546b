/* The child may only make system calls. It may share its memory with the keeper, so it writes
 * nothing but its own Setup, and the stack and errno of the thread that waits for it.
 *
 * The order of the child's steps matters. It closes the keeper's descriptors before anything
 * that can hang, and becomes the user before it touches any path that the user named. */

#include "keeper/setup.h"

#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file-identity.h"
#include "base/file.h"
#include "base/process.h"
#include "cgroup/oom.h"
#include "protocol/inheritance.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define LOG_MODE 0600
#define OUTPUT_FLAGS (O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC)
#define EXIT_CANNOT_START 127

static_assert(sizeof(SetupFailure) <= PIPE_BUF, "a failure must be written in one piece");

/* Only a signal that is ignored stays so across an exec. The C library refuses to touch the two
 * that it keeps for itself, and those may be ignored too. */
static void default_all_signals(void) {
    static const uint64_t default_action[8];
    for (int number = 1; number < _NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, _NSIG / 8);
}

int setup_context_init(SetupContext *context, int *ret_failures_fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ||
        getrlimit(RLIMIT_NOFILE, &context->descriptor_limit) < 0)
        return -errno;
    *ret_failures_fd = ends[0];
    context->failure_fd = ends[1];

    rlim_t most = context->descriptor_limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});

    _cleanup_buffer_ Buffer score = {0};
    context->shielded =
        file_read_at(AT_FDCWD, OOM_SCORE_FILE, 16, &score) >= 0 && *buffer_string(&score) == '-';
    default_all_signals();
    return 0;
}

void setup_fail(const Setup *setup, StartStep step, int cause, const char *subject) {
    SetupFailure failure = {.pid = getpid(), .step = step, .cause = cause};
    memcpy(failure.subject, subject, strnlen(subject, sizeof(failure.subject) - 1));
    signal(SIGPIPE, SIG_IGN);
    (void)fd_write_all(setup->context.failure_fd, &failure, sizeof(failure));
    _exit(EXIT_CANNOT_START);
}

static void check(const Setup *setup, long result, StartStep step, const char *subject) {
    if (result < 0)
        setup_fail(setup, step, errno, subject);
}

static void record_birth(const Setup *setup) {
    Birth birth = {getpid(), clock_now(CLOCK_BOOTTIME), clock_now(CLOCK_MONOTONIC),
                   clock_now(CLOCK_REALTIME)};
    int r = setup->context.proctrack->note(setup->tree_fd, BIRTH_ATTRIBUTE, &birth, sizeof(birth));
    if (r < 0)
        setup_fail(setup, STEP_PREPARE, -r, "");
}

static void move_away(const Setup *setup, int *fd, int number) {
    if (*fd != number)
        return;
    int moved = fcntl(*fd, F_DUPFD_CLOEXEC, 3);
    check(setup, moved, STEP_INHERIT, "");
    *fd = moved;
}

/* A number that the task wants may be held by another of its descriptors, which must move first.
 * One above the keeper's hard limit cannot be had; the submit has warned of that limit. */
static void place_extra_fds(Setup *setup) {
    for (size_t i = 0; i < setup->n_extra_fds; i++) {
        int number = setup->extra_fds[i].number;
        if ((rlim_t)number >= setup->context.descriptor_limit.rlim_max)
            continue;
        move_away(setup, &setup->context.failure_fd, number);
        for (size_t k = i; k < setup->n_extra_fds; k++)
            move_away(setup, &setup->extra_fds[k].fd, number);
        check(setup, dup2(setup->extra_fds[i].fd, number), STEP_INHERIT, "");
    }
}

/* The lowest descriptor from `from` on that stays open; or INT_MAX. */
static int next_kept(const Setup *setup, int from) {
    int next = setup->context.failure_fd >= from ? setup->context.failure_fd : INT_MAX;
    for (size_t i = 0; i < setup->n_extra_fds; i++)
        if (setup->extra_fds[i].number >= from)
            next = MIN(next, setup->extra_fds[i].number);
    return next;
}

/* The keeper's own 0, 1 and 2 are open, so none of those that move is among them. */
static void arrange_descriptors(Setup *setup) {
    /* Otherwise a path that leads to /proc/self/fd would open the keeper's log. */
    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
        if (!dict_get_bool(setup->request, KEEPER_LOG_KEY(i)))
            check(setup, dup2(STDIN_FILENO, i), STEP_PREPARE, "");
    for (int i = 0; i < 3; i++)
        if (setup->fds[i] >= 0)
            check(setup, dup2(setup->fds[i], i), STEP_PREPARE, "");
    place_extra_fds(setup);
    for (int kept = STDERR_FILENO; kept != INT_MAX;) {
        int from = kept + 1;
        kept = next_kept(setup, from);
        if (from < kept)
            check(setup, close_descriptors(from, kept - 1), STEP_PREPARE, "");
    }
}

static void reset_process_state(const Setup *setup) {
    if (setup->terminal_error != 0)
        setup_fail(setup, STEP_TERMINAL, setup->terminal_error, "");
    if (setup->terminal_fd < 0) /* with a terminal, it is in a session of its own already */
        check(setup, setsid(), STEP_PREPARE, "");
    bool oom_first = dict_get_bool(setup->request, "oom_first");
    int r = oom_first || setup->context.shielded ? oom_set_own_score(oom_first) : 0;
    if (r < 0)
        setup_fail(setup, STEP_PREPARE, -r, "");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* This comes before become_user(): the user could not raise a hard limit to what their own shell
 * has. */
static void inherit_from_submitter(const Setup *setup) {
    Inheritance inheritance;
    if (!inheritance_from_dict(setup->request, &inheritance)) {
        check(setup, setrlimit(RLIMIT_NOFILE, &setup->context.descriptor_limit), STEP_PREPARE, "");
        return;
    }
    int r = inheritance_assume(&inheritance);
    if (r < 0)
        setup_fail(setup, STEP_INHERIT, -r, "");
}

static void take_cores(const Setup *setup) {
    if (CPU_COUNT(&setup->cores) > 0)
        check(setup, sched_setaffinity(0, sizeof(cpu_set_t), &setup->cores), STEP_AFFINITY, "");
}

static void become_user(const Setup *setup) {
    int r = dict_has(setup->request, "uid") ? credentials_assume(&setup->credentials) : 0;
    if (r < 0)
        setup_fail(setup, STEP_USER, -r, "");
}

/* The kernel grants a write lease only while nobody else has the file open. If someone then
 * opens it, the signal is SIGURG, which is ignored by default. */
static bool claim_spare(int fd) {
    return fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
}

static bool is_empty(int fd, struct stat *ret) {
    return fstat(fd, ret) == 0 && ret->st_size == 0;
}

/* Renames an earlier attempt's log if that is empty, which costs far less than making a file and
 * removing another. Returns a descriptor, or -1. */
static int reuse_log(const Setup *setup, int stream, const char *path) {
    const char *spare = dict_get_string(setup->request, KEEPER_SPARE_KEY(stream));
    _cleanup_close_ int fd =
        spare ? open(spare, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC) : -1;
    struct stat status;
    if (fd < 0 || !is_empty(fd, &status))
        return -1;

    bool claimed =
        status.st_mode == (S_IFREG | LOG_MODE) && status.st_nlink == 1 && claim_spare(fd);
    if (!is_empty(fd, &status))
        return -1;
    if (claimed && rename(spare, path) == 0)
        return fcntl(fd, F_SETLEASE, F_UNLCK) == 0 ? TAKE_FD(fd) : -1;
    unlink(spare);
    return -1;
}

static int open_log(const Setup *setup, int stream, const char *path, mode_t mask) {
    int fd = reuse_log(setup, stream, path);
    if (fd >= 0)
        return fd;
    bool too_strict = mask & S_IRWXU;
    if (too_strict)
        umask(0);
    fd = open(path, OUTPUT_FLAGS | O_APPEND, LOG_MODE);
    if (too_strict)
        umask(mask);
    return fd;
}

static bool is_stdout(int fd) {
    struct stat a, b;
    return fstat(fd, &a) == 0 && fstat(STDOUT_FILENO, &b) == 0 && is_same_file(&a, &b);
}

/* `echo >/dev/stderr` empties the file, and only appending then avoids a hole of NULs. But programs
 * that write archives seek in stdout, so that is not appended to while it has a file to itself,
 * unless the request says that others write to that file too. */
static int open_output(const Setup *setup, int stream, const char *path) {
    const char *other = dict_get_string(setup->request, KEEPER_PATH_KEY(STDOUT_FILENO));
    bool follows = stream == STDERR_FILENO && setup->fds[STDOUT_FILENO] < 0 && other;
    int flags = dict_get_bool(setup->request, "append") ? (OUTPUT_FLAGS & ~O_TRUNC) | O_APPEND
                                                        : OUTPUT_FLAGS;
    flags |= dict_get_bool(setup->request, "shared_output") ? O_APPEND : 0;
    int fd = STDOUT_FILENO;
    if (!follows || !streq(other, path)) {
        fd = open(path, flags, 0666);
        if (fd < 0 && errno == ENOENT) {
            int r = make_folders_above(path, 0777);
            if (r < 0)
                setup_fail(setup, STEP_OPEN, -r, path);
            fd = open(path, flags, 0666);
        }
        if (fd >= 0 && follows && is_stdout(fd)) {
            close(fd);
            fd = STDOUT_FILENO;
        }
    }
    return fd >= 0 && stream == STDERR_FILENO && fcntl(fd, F_SETFL, O_APPEND) < 0 ? -1 : fd;
}

static void open_stream(const Setup *setup, int stream, mode_t mask) {
    const char *path = dict_get_string(setup->request, KEEPER_PATH_KEY(stream));
    bool is_log = dict_get_bool(setup->request, KEEPER_LOG_KEY(stream));
    StartStep step = is_log ? STEP_OPEN_LOG : STEP_OPEN;
    if (!path && stream == STDIN_FILENO) /* the keeper's is /dev/null */
        return;
    if (!path)
        path = _PATH_DEVNULL;

    int fd = stream == STDIN_FILENO ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC)
             : is_log               ? open_log(setup, stream, path, mask)
                                    : open_output(setup, stream, path);
    check(setup, fd, step, path);
    check(setup, dup2(fd, stream), step, path);
}

/* The file must be closed before the exec, which would otherwise fail with ETXTBSY. */
static void write_script(const Setup *setup) {
    const char *path = dict_get_string(setup->request, "script_path");
    DictEntry script;
    if (!path || !dict_find(setup->request, "script", &script))
        return;
    umask(0);
    int r = file_write(path, S_IRWXU, script.value, script.size);
    if (r < 0)
        setup_fail(setup, STEP_SCRIPT, -r, path);
}

/* Returns the errno. As a shell does, it takes a file of no known format for a script. */
static int execute(const Setup *setup, const char *file) {
    execve(file, setup->argv, setup->environ);
    if (errno != ENOEXEC)
        return errno;
    setup->strings[0] = (char *)_PATH_BSHELL;
    setup->strings[1] = (char *)file;
    execve(_PATH_BSHELL, setup->strings, setup->environ);
    return ENOEXEC;
}

static const char *search_path(const Setup *setup) {
    for (char **variable = setup->environ; *variable; variable++)
        if (startswith(*variable, "PATH="))
            return *variable + strlen("PATH=");
    return DEFAULT_PATH;
}

void setup_execute(const Setup *setup) {
    const char *program = setup->argv[0];
    size_t program_size = strlen(program) + 1;
    if (!*program || strchr(program, '/'))
        setup_fail(setup, STEP_EXEC, execute(setup, program), program);

    int cause = ENOENT;
    for (const char *folder = search_path(setup), *end;; folder = end + 1) {
        char file[PATH_MAX];
        end = strchrnul(folder, ':');
        size_t length = (size_t)(end - folder);
        if (length + 2 + program_size <= sizeof(file)) {
            char *name = length > 0 ? mempcpy(file, folder, length) : stpcpy(file, ".");
            *name = '/';
            memcpy(name + 1, program, program_size);
            int r = execute(setup, file);
            /* A folder that cannot be searched does not hold the program, for all we know. */
            if (r == EACCES && access(file, F_OK) == 0)
                cause = r;
            else if (r != EACCES && r != ENOENT && r != ENOTDIR && r != ESTALE && r != ELOOP)
                setup_fail(setup, STEP_EXEC, r, file);
        }
        if (!*end)
            setup_fail(setup, STEP_EXEC, cause, program);
    }
}

void setup_prepare(Setup *setup) {
    arrange_descriptors(setup);
    reset_process_state(setup);
    take_cores(setup);
    inherit_from_submitter(setup);
    become_user(setup);
    write_script(setup);

    const char *folder = dict_get_string(setup->request, "cwd");
    if (folder)
        check(setup, chdir(folder), STEP_FOLDER, folder);
    mode_t mask = (mode_t)dict_get_uint(setup->request, "umask", 022);
    umask(mask);
    for (int stream = 0; stream < 3; stream++)
        if (setup->fds[stream] < 0)
            open_stream(setup, stream, mask);
}

void setup_run(Setup *setup) {
    tree_enter(setup->context.proctrack);
    record_birth(setup);
    setup_prepare(setup);
    setup_execute(setup);
}
