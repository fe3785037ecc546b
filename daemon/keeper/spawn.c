/* The child of a raw clone3() may only make system calls, so the parent does what needs memory.
 *
 * The order of the child's steps matters. It closes the keeper's descriptors before anything that
 * can hang, and becomes the user before it touches any path that the user named. */

#include "daemon/keeper/spawn.h"

#include <limits.h>
#include <paths.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/credentials.h"
#include "base/file.h"
#include "cgroup/process.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define OOM_SCORE_FILE "/proc/self/oom_score_adj"
#define FAILURE_FD 3 /* in the child, once its descriptors are in place */
#define EXIT_CANNOT_START 127

static_assert(sizeof(SpawnFailure) <= PIPE_BUF, "a failure must be written in one piece");

typedef struct Spawn {
    const SpawnContext *context;
    const Dict *request;
    int fds[3];
    int failure_fd;
    char **strings; /* room for the shell, then `argv`, then `environ` */
    char **argv, **environ;
    Credentials credentials;
} Spawn;

/* Only a signal that is ignored stays so across an exec. The C library refuses to touch the two
 * that it keeps for itself, and those may be ignored too. */
static void default_all_signals(void) {
    static const uint64_t default_action[8];
    for (int number = 1; number < _NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, _NSIG / 8);
}

int spawn_context_init(SpawnContext *context, int *ret_failures_fd) {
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

static _Noreturn void fail(const Spawn *spawn, StartStep step, int cause, const char *subject) {
    SpawnFailure failure = {.pid = getpid(), .step = step, .cause = cause};
    memcpy(failure.subject, subject, strnlen(subject, sizeof(failure.subject) - 1));
    signal(SIGPIPE, SIG_IGN);
    (void)fd_write_all(spawn->failure_fd, &failure, sizeof(failure));
    _exit(EXIT_CANNOT_START);
}

static void check(const Spawn *spawn, long result, StartStep step, const char *subject) {
    if (result < 0)
        fail(spawn, step, errno, subject);
}

static void note_birth(const Spawn *spawn, int cgroup_fd) {
    Birth birth = {getpid(), clock_now(CLOCK_BOOTTIME), clock_now(CLOCK_MONOTONIC),
                   clock_now(CLOCK_REALTIME)};
    check(spawn, fsetxattr(cgroup_fd, BIRTH_ATTRIBUTE, &birth, sizeof(birth), 0), STEP_PREPARE, "");
}

/* The keeper's own 0, 1 and 2 are open, so none of those that move is among them. */
static void arrange_descriptors(Spawn *spawn) {
    for (int i = 0; i < 3; i++)
        if (spawn->fds[i] >= 0)
            check(spawn, dup2(spawn->fds[i], i), STEP_PREPARE, "");
    if (spawn->failure_fd != FAILURE_FD)
        check(spawn, dup3(spawn->failure_fd, FAILURE_FD, O_CLOEXEC), STEP_PREPARE, "");
    spawn->failure_fd = FAILURE_FD;
    check(spawn, syscall(SYS_close_range, FAILURE_FD + 1, ~0U, 0), STEP_PREPARE, "");
}

static void shed_inheritance(const Spawn *spawn) {
    check(spawn, setsid(), STEP_PREPARE, "");
    check(spawn, setrlimit(RLIMIT_NOFILE, &spawn->context->descriptor_limit), STEP_PREPARE, "");
    if (spawn->context->shielded) {
        _cleanup_close_ int fd = open(OOM_SCORE_FILE, O_WRONLY | O_CLOEXEC);
        check(spawn, fd < 0 ? -1 : write(fd, "0", 1), STEP_PREPARE, "");
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void take_cores(const Spawn *spawn) {
    DictEntry cores;
    if (dict_find(spawn->request, "cores", &cores))
        check(spawn, syscall(SYS_sched_setaffinity, 0, cores.size, cores.value), STEP_AFFINITY, "");
}

static void become_user(const Spawn *spawn) {
    int r = dict_has(spawn->request, "uid") ? credentials_assume(&spawn->credentials) : 0;
    if (r < 0)
        fail(spawn, STEP_USER, -r, "");
}

/* The output before this one that has the same path; or -1. */
static int same_output(const Spawn *spawn, int stream, const char *path) {
    const char *other = dict_get_string(spawn->request, KEEPER_PATH_KEY(STDOUT_FILENO));
    bool same = stream == STDERR_FILENO && spawn->fds[STDOUT_FILENO] < 0 && other;
    return same && streq(other, path) ? STDOUT_FILENO : -1;
}

static void open_stream(const Spawn *spawn, int stream, mode_t mask) {
    const char *path = dict_get_string(spawn->request, KEEPER_PATH_KEY(stream));
    bool is_log = dict_get_bool(spawn->request, KEEPER_LOG_KEY(stream));
    StartStep step = is_log ? STEP_OPEN_LOG : STEP_OPEN;
    if (!path && stream == STDIN_FILENO) /* the keeper's is /dev/null */
        return;
    if (!path)
        path = _PATH_DEVNULL;

    int fd = same_output(spawn, stream, path);
    if (fd < 0) {
        int flags = stream == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC;
        bool too_strict = is_log && (mask & S_IRWXU);
        if (too_strict)
            umask(0);
        fd = open(path, flags | (is_log ? O_APPEND : 0) | O_NOCTTY | O_CLOEXEC,
                  is_log ? 0600 : 0666);
        check(spawn, fd, step, path);
        if (too_strict)
            umask(mask);
    }
    check(spawn, dup2(fd, stream), step, path);
}

static void take_terminal(const Spawn *spawn) {
    for (int i = 0; i < 3 && dict_get_bool(spawn->request, "terminal"); i++)
        if (spawn->fds[i] >= 0 && isatty(i)) {
            check(spawn, ioctl(i, TIOCSCTTY, 0), STEP_TERMINAL, "");
            return;
        }
}

/* Returns the errno. As a shell does, it takes a file of no known format for a script. */
static int execute(const Spawn *spawn, const char *file) {
    execve(file, spawn->argv, spawn->environ);
    if (errno != ENOEXEC)
        return errno;
    spawn->strings[0] = (char *)_PATH_BSHELL;
    spawn->strings[1] = (char *)file;
    execve(_PATH_BSHELL, spawn->strings, spawn->environ);
    return ENOEXEC;
}

static const char *search_path(const Spawn *spawn) {
    for (char **variable = spawn->environ; *variable; variable++)
        if (startswith(*variable, "PATH="))
            return *variable + strlen("PATH=");
    return DEFAULT_PATH;
}

static _Noreturn void run_program(const Spawn *spawn) {
    const char *program = spawn->argv[0];
    size_t program_size = strlen(program) + 1;
    if (!*program || strchr(program, '/'))
        fail(spawn, STEP_EXEC, execute(spawn, program), program);

    int cause = ENOENT;
    for (const char *folder = search_path(spawn), *end;; folder = end + 1) {
        char file[PATH_MAX];
        end = strchrnul(folder, ':');
        size_t length = (size_t)(end - folder);
        if (length + 2 + program_size <= sizeof(file)) {
            char *name = length > 0 ? mempcpy(file, folder, length) : stpcpy(file, ".");
            *name = '/';
            memcpy(name + 1, program, program_size);
            int r = execute(spawn, file);
            /* A folder that cannot be searched does not hold the program, for all we know. */
            if (r == EACCES && access(file, F_OK) == 0)
                cause = r;
            else if (r != EACCES && r != ENOENT && r != ENOTDIR && r != ESTALE && r != ELOOP)
                fail(spawn, STEP_EXEC, r, file);
        }
        if (!*end)
            fail(spawn, STEP_EXEC, cause, program);
    }
}

static _Noreturn void run_child(Spawn *spawn, int cgroup_fd) {
    note_birth(spawn, cgroup_fd);
    arrange_descriptors(spawn);
    shed_inheritance(spawn);
    take_cores(spawn);
    become_user(spawn);

    const char *folder = dict_get_string(spawn->request, "cwd");
    if (folder)
        check(spawn, chdir(folder), STEP_FOLDER, folder);
    mode_t mask = (mode_t)dict_get_uint(spawn->request, "umask", 022);
    umask(mask);
    for (int stream = 0; stream < 3; stream++)
        if (spawn->fds[stream] < 0)
            open_stream(spawn, stream, mask);
    take_terminal(spawn);
    run_program(spawn);
}

/* Returns what follows the NULL that ends them. */
static char **point_at(char **pointers, StringList list) {
    STRING_LIST_FOREACH (item, list)
        *pointers++ = (char *)item;
    *pointers = NULL;
    return pointers + 1;
}

static int prepare_command(Spawn *spawn) {
    StringList argv = dict_get_list(spawn->request, "argv");
    StringList variables = dict_get_list(spawn->request, "environ");
    spawn->strings =
        calloc(string_list_count(argv) + string_list_count(variables) + 3, sizeof(char *));
    if (!spawn->strings)
        return -ENOMEM;
    spawn->argv = spawn->strings + 1;
    spawn->environ = point_at(spawn->argv, argv);
    point_at(spawn->environ, variables);
    return spawn->argv[0] ? 0 : -EINVAL;
}

static int prepare_credentials(Spawn *spawn) {
    Credentials *credentials = &spawn->credentials;
    credentials->uid = (uid_t)dict_get_int(spawn->request, "uid", -1);
    credentials->gid = (gid_t)dict_get_int(spawn->request, "gid", -1);
    /* To the kernel, -1 means to stay who the keeper is. */
    if (dict_has(spawn->request, "uid") &&
        (credentials->uid == (uid_t)-1 || credentials->gid == (gid_t)-1))
        return -EINVAL;

    DictEntry groups;
    if (!dict_find(spawn->request, "groups", &groups) || groups.size == 0)
        return 0;
    credentials->groups = malloc(groups.size);
    if (!credentials->groups)
        return -ENOMEM;
    memcpy(credentials->groups, groups.value, groups.size);
    credentials->n_groups = groups.size / sizeof(gid_t);
    return 0;
}

pid_t spawn(const SpawnContext *context, int cgroup_fd, const Message *start, int *ret_pidfd) {
    Spawn child = {.context = context, .request = &start->dict, .failure_fd = context->failure_fd};
    for (int i = 0; i < 3; i++) {
        uint64_t position = dict_get_uint(&start->dict, KEEPER_FD_KEY(i), UINT64_MAX);
        child.fds[i] = position < start->descriptors.n ? start->descriptors.fds[position] : -1;
    }

    int r = prepare_command(&child);
    if (r >= 0)
        r = prepare_credentials(&child);
    if (r >= 0 && (r = cgroup_fork(cgroup_fd, ret_pidfd)) == 0)
        run_child(&child, cgroup_fd);
    free(child.strings);
    free(child.credentials.groups);
    return r;
}
