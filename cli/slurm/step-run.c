/* Starts the ranks of a step, passes signals on to them, and works out srun's exit code. */
#include <paths.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "cli/foreground/enter-task.h"
#include "cli/foreground/signals.h"
#include "cli/output/message.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/multi-prog.h"
#include "cli/slurm/pmi.h"
#include "cli/slurm/step-io.h"
#include "cli/slurm/values.h"

#define KILL_WAIT (30 * USEC_PER_SEC) /* from SIGTERM to SIGKILL; Slurm's default */
#define BACKGROUND_POLL_MS 200
#define FDS_PER_RANK 7 /* its two sockets, its input, and two for each output */
#define SPARE_FDS 64

typedef struct Launch {
    const Step *step;
    StepIo io;
    Pmi pmi;
    struct pollfd *fds; /* the signals, each rank's socket while it runs, those of `pmi` and `io` */
    uint64_t n_running;
    int exit_code, signal; /* the highest code, and the highest signal that a rank died of */
    bool kills_on_failure;
    uint64_t wait_seconds;

    /* Monotonic. */
    usec_t terminate_at, kill_at, interrupted_at;
    bool is_cut_short; /* srun itself has ended the ranks */
} Launch;

static int *rank_socket(const Launch *launch, uint64_t rank) {
    return &launch->fds[1 + rank].fd;
}

static size_t count_fds(const Launch *launch) {
    return 1 + 2 * launch->step->n_ranks + step_io_count_fds(&launch->io);
}

/* Closing its socket kills a rank. */
static void launch_clear(Launch *launch) {
    for (uint64_t i = 0; launch->fds && i <= launch->step->n_ranks; i++)
        safe_close(launch->fds[i].fd);
    free(launch->fds);
    pmi_clear(&launch->pmi);
    step_io_clear(&launch->io);
}

static void signal_ranks(const Launch *launch, int number) {
    for (uint64_t i = 0; i < launch->step->n_ranks; i++)
        if (*rank_socket(launch, i) >= 0)
            (void)cgsched_exec_signal(*rank_socket(launch, i), number);
}

static void cut_short(Launch *launch, int number, const char *why) {
    launch->terminate_at = USEC_INFINITY;
    launch->kill_at = number == SIGKILL
                          ? USEC_INFINITY
                          : MIN(launch->kill_at, clock_now(CLOCK_MONOTONIC) + KILL_WAIT);
    if (!TAKE(launch->is_cut_short, true))
        message("Terminating StepId=%" PRIu64 ".%" PRId64 ": %s", launch->step->job.id,
                launch->step->job.step, why);
    signal_ranks(launch, number);
}

static void note_end(Launch *launch, uint64_t rank, int status) {
    const char *node = machine_node_name();
    if (WIFSIGNALED(status)) {
        launch->signal = MAX(launch->signal, WTERMSIG(status));
        message("%s: task %" PRIu64 ": %s%s", node, rank, strsignal(WTERMSIG(status)),
                WCOREDUMP(status) ? " (core dumped)" : "");
    } else if (status != 0) {
        launch->exit_code = MAX(launch->exit_code, WEXITSTATUS(status));
        message("%s: task %" PRIu64 ": Exited with exit code %d", node, rank, WEXITSTATUS(status));
    }

    if (launch->n_running == 0 || launch->is_cut_short)
        return;
    if (status != 0 && launch->kills_on_failure)
        cut_short(launch, SIGTERM, "a task failed, and --kill-on-bad-exit was given");
    else if (launch->wait_seconds > 0)
        launch->kill_at =
            MIN(launch->kill_at, clock_now(CLOCK_MONOTONIC) + launch->wait_seconds * USEC_PER_SEC);
}

/* Under Slurm, a rank whose program cannot run exits with the errno. */
static int as_errno(int status) {
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    return code == EXIT_NOT_FOUND    ? W_EXITCODE(ENOENT, 0)
           : code == EXIT_CANNOT_RUN ? W_EXITCODE(EACCES, 0)
                                     : status;
}

static void reap(Launch *launch, uint64_t rank) {
    cgsched_client *client = launch->step->call->client;
    _cleanup_close_ int fd = TAKE_FD(*rank_socket(launch, rank));
    int status = W_EXITCODE(EXIT_FAILURE, 0);
    int r = cgsched_exec_wait(client, fd, &status);
    step_io_finish(&launch->io, rank);
    if (r != 0)
        message("%s", cgsched_error_message(client));
    launch->n_running--;
    pmi_note_end(&launch->pmi, rank, status != 0);
    note_end(launch, rank, r != 0 ? as_errno(status) : status);
}

static void on_signal(Launch *launch, int number) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (number == SIGINT && now - TAKE(launch->interrupted_at, now) < USEC_PER_SEC)
        cut_short(launch, SIGKILL, "it was interrupted twice within a second");
    else if (number != 0)
        signal_ranks(launch, number);
}

/* Returns the milliseconds until the next one, or -1. */
static int check_deadlines(Launch *launch) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (now >= launch->terminate_at)
        cut_short(launch, SIGTERM, "it has reached its time limit");
    if (now >= launch->kill_at)
        cut_short(launch, SIGKILL, "the time of --wait has passed since its first task ended");
    usec_t next = MIN(launch->terminate_at, launch->kill_at);
    return next == USEC_INFINITY ? -1 : (int)MIN((next - now) / USEC_PER_MSEC + 1, INT_MAX);
}

static void wait_for_ranks(Launch *launch) {
    const uint64_t n_ranks = launch->step->n_ranks;
    struct pollfd *pmi_fds = launch->fds + 1 + n_ranks, *io_fds = pmi_fds + n_ranks;
    while (launch->n_running > 0) {
        int timeout = check_deadlines(launch);
        if (step_io_prepare(&launch->io, io_fds))
            timeout = BACKGROUND_POLL_MS;
        pmi_prepare(&launch->pmi, pmi_fds);
        if (poll(launch->fds, count_fds(launch), timeout) <= 0)
            continue;
        step_io_pump(&launch->io, io_fds);
        pmi_pump(&launch->pmi, pmi_fds);
        if (launch->fds[0].revents)
            on_signal(launch, signals_next(launch->fds[0].fd));
        for (uint64_t i = 0; i < n_ranks; i++)
            if (launch->fds[1 + i].revents)
                reap(launch, i);
        if (launch->n_running > 0 && !launch->is_cut_short && pmi_is_broken(&launch->pmi))
            cut_short(launch, SIGTERM, "a task has left its MPI program");
    }
}

/* As in Slurm, a bare name is looked up in srun's own PATH, whatever --export passes on, and then
 * in the step's folder. The caller frees the result. */
static char *find_program(const Step *step, const char *name) {
    _cleanup_free_ char *folders = xasprintf("%s:.", getenv("PATH") ?: _PATH_DEFPATH);
    ITEM_FOREACH (folder, strchr(name, '/') ? "" : folders, ":") {
        _cleanup_free_ char *path = *folder == '/'
                                        ? xasprintf("%s/%s", folder, name)
                                        : xasprintf("%s/%s/%s", step->folder, folder, name);
        struct stat file;
        if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
            return TAKE_PTR(path);
    }
    return xstrdup(name);
}

static int describe_rank(const Step *step, uint64_t rank, cgsched_options *request, Error *error) {
    _cleanup_buffer_ Buffer words = {0};
    char **operands = step->call->operands;
    if (step->programs) {
        int r = multi_prog_command(step->programs, rank, &words, error);
        if (r < 0)
            return r;
        operands++;
    }
    for (; *operands; operands++)
        string_list_add(&words, *operands);
    must(buffer_status(&words));
    _cleanup_free_ char *program = find_program(step, buffer_string(&words));
    STRING_LIST_FOREACH (word, string_list_of(&words))
        cgsched_options_set(request, "argv", word == words.data ? program : word);

    mode_t mask = umask(0);
    umask(mask);
    cgsched_options_set_int(request, "umask", mask);
    cgsched_options_set_int(request, "id", (int64_t)step->job.id);
    cgsched_options_set_flag(request, "step", true);
    cgsched_options_set(request, "cwd", step->folder);
    step_add_environment(step, rank, request);
    return 0;
}

static void describe_pmi(const Step *step, uint64_t rank, int fd, cgsched_options *request) {
    _cleanup_free_ char *socket = xasprintf("PMI_FD=%d", fd),
                        *place = xasprintf("PMI_RANK=%" PRIu64, rank),
                        *size = xasprintf("PMI_SIZE=%" PRIu64, step->n_ranks);
    cgsched_options_set_strings(request, "env", (char *[]){socket, place, size, NULL});
}

static int start_rank(Launch *launch, uint64_t rank, Error *error) {
    static const char *const keys[] = {"stdin", "stdout", "stderr"};
    const SlurmCall *call = launch->step->call;
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    int r = describe_rank(launch->step, rank, request, error);
    if (r < 0)
        return r;

    _cleanup_close_ int pmi_fd = -1;
    if (launch->step->has_pmi && (r = pmi_fd = pmi_connect(&launch->pmi, rank)) >= 0)
        describe_pmi(launch->step, rank, pmi_fd, request);
    cgsched_options_set_flag(request, "inherit-fds", true);

    int fds[] = {-1, -1, -1};
    if (r < 0 || (r = step_io_connect(&launch->io, rank, fds)) < 0)
        r = error_set_errno(error, r, "cannot make the pipes of task %" PRIu64, rank);
    for (size_t i = 0; i < ELEMENTSOF(fds) && r >= 0; i++)
        cgsched_options_set_fd(request, keys[i], fds[i]);
    if (r >= 0)
        r = slurm_check(call, cgsched_exec(call->client, request, rank_socket(launch, rank)),
                        error);
    for (size_t i = 0; i < ELEMENTSOF(fds); i++)
        safe_close(fds[i]);
    launch->n_running += r >= 0;
    return r;
}

static int run_on_terminal(Launch *launch, Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    int status = 0, r = describe_rank(launch->step, 0, request, error);
    if (r < 0)
        return r;
    if (enter_task(launch->step->call->client, request, true, &status) != 0)
        status = W_EXITCODE(EXIT_FAILURE, 0);
    note_end(launch, 0, status);
    return 0;
}

/* The ranks inherit the limit, so it is raised only if need be. */
static int reserve_fds(uint64_t n_ranks, Error *error) {
    struct rlimit limit;
    rlim_t needed = SPARE_FDS + FDS_PER_RANK * n_ranks;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= needed)
        return 0;
    limit.rlim_cur = needed;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        return error_set(error, ERROR_LIMIT,
                         "%" PRIu64 " tasks need 'ulimit -Hn' of at least %" PRIu64, n_ranks,
                         (uint64_t)needed);
    return 0;
}

static int launch_init(Launch *launch, const Step *step, Error *error) {
    const char *kill = slurm_value(step->call, "kill-on-bad-exit");
    const char *wait = slurm_value(step->call, "wait");
    *launch = (Launch){.step = step,
                       .kills_on_failure = kill && !streq(kill, "0"),
                       .terminate_at = USEC_INFINITY,
                       .kill_at = USEC_INFINITY};
    pmi_init(&launch->pmi, step->n_ranks);
    if (step->time_limit > 0)
        launch->terminate_at = clock_now(CLOCK_MONOTONIC) + step->time_limit * USEC_PER_SEC;
    int r = wait && !streq(wait, "0")
                ? slurm_count(step->call, "wait", &launch->wait_seconds, error)
                : 0;
    if (r < 0 || (r = reserve_fds(step->n_ranks, error)) < 0 ||
        (r = step_io_open(&launch->io, step, error)) < 0)
        return r;

    launch->fds = xcalloc(count_fds(launch), sizeof(*launch->fds));
    for (uint64_t i = 0; i <= step->n_ranks; i++)
        launch->fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    signals_defer((const int[]){SIGPIPE, 0});
    r = launch->fds[0].fd = signals_watch(forwarded_signals);
    return r < 0 ? error_set_errno(error, r, "cannot watch for signals") : 0;
}

int step_run(const Step *step, Error *error) {
    _cleanup_(launch_clear) Launch launch;
    int r = launch_init(&launch, step, error);
    for (uint64_t i = step->has_terminal ? 1 : 0; i < step->n_ranks && r >= 0; i++)
        r = start_rank(&launch, i, error);
    if (r >= 0 && step->has_terminal)
        r = run_on_terminal(&launch, error);
    if (r < 0)
        return r;

    wait_for_ranks(&launch);
    if (launch.pmi.abort_code != 0)
        return launch.pmi.abort_code;
    if (launch.signal != 0)
        return 128 + launch.signal;
    return launch.exit_code ?: launch.is_cut_short || launch.io.has_lost_data;
}
