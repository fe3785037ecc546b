/* Opens the files that srun's --input, --output and --error name for each rank. */
#include <fcntl.h>
#include <paths.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/slurm/step-io.h"

static const char *const option_names[] = {"input", "output", "error"};

/* Besides a file's name, these options take "all", "none" or the one rank that is connected. */
static bool is_file(const char *value) {
    return strcasecmp(value, "all") != 0 && strcasecmp(value, "none") != 0 &&
           value[strspn(value, "0123456789")] != '\0';
}

static bool is_connected(const char *value, uint64_t rank) {
    return strcasecmp(value, "all") == 0 ||
           (strcasecmp(value, "none") != 0 && strtoull(value, NULL, 10) == rank);
}

/* With --pty, rank 0 gets the terminal and the others get nothing. */
static const char *stream_value(const Step *step, int stream) {
    const char *value = slurm_value(step->call, option_names[stream]);
    if (!value && stream == STDERR_FILENO)
        value = slurm_value(step->call, "output");
    return step->has_terminal ? "none" : value && *value ? value : "all";
}

static char *rank_path(const Step *step, const char *pattern, uint64_t rank) {
    _cleanup_buffer_ Buffer path = {0};
    FileValues values = step->job;
    values.rank = rank;
    file_pattern_expand(pattern, &values, &path);
    must(buffer_status(&path));
    const char *name = buffer_string(&path);
    return *name == '/' ? xstrdup(name) : xasprintf("%s/%s", step->folder, name);
}

static int open_file(const char *path, int flags) {
    int fd = open(path, flags | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0 && errno == ENOENT && (flags & O_CREAT) && make_folders_above(path, 0777) == 0)
        fd = open(path, flags | O_CLOEXEC | O_NOCTTY, 0666);
    return fd;
}

static int open_stream(const Step *step, int stream, uint64_t rank, int flags, Error *error) {
    const char *value = stream_value(step, stream);
    _cleanup_free_ char *path = is_file(value) ? rank_path(step, value, rank) : NULL;
    int fd = !path && is_connected(value, rank) ? fcntl(stream, F_DUPFD_CLOEXEC, 3)
                                                : open_file(path ?: _PATH_DEVNULL, flags);
    if (fd < 0)
        return error_set_errno(error, errno, "Could not open the %s file %s", option_names[stream],
                               path ?: "");
    return fd;
}

static bool is_null_device(int fd) {
    struct stat file, null;
    return fstat(fd, &file) == 0 && stat(_PATH_DEVNULL, &null) == 0 && S_ISCHR(file.st_mode) &&
           file.st_rdev == null.st_rdev;
}

/* A terminal is never handed over, as a rank is outside the shell's job control, and would take
 * what is typed even while srun is in the background. */
static bool needs_copy_of_input(const Step *step, uint64_t rank) {
    const char *value = stream_value(step, STDIN_FILENO);
    if (is_file(value) || !is_connected(value, rank) || is_null_device(STDIN_FILENO))
        return false;
    return isatty(STDIN_FILENO) || (step->n_ranks > 1 && strcasecmp(value, "all") == 0);
}

static bool is_shared(const Step *step, int stream) {
    const char *value = stream_value(step, stream);
    if (step->n_ranks == 1 || !is_file(value))
        return step->n_ranks > 1 && strcasecmp(value, "all") == 0;
    _cleanup_free_ char *first = rank_path(step, value, 0), *second = rank_path(step, value, 1);
    return streq(first, second);
}

static bool is_log(const Step *step, int stream, int target) {
    struct stat file;
    return !is_file(stream_value(step, stream)) && fstat(target, &file) == 0 &&
           S_ISREG(file.st_mode);
}

static int output_flags(const Step *step, Error *error) {
    const char *mode = slurm_value(step->call, "open-mode") ?: "truncate";
    if (!*mode || !strchr("aAtT", *mode))
        return error_set(error, ERROR_INVALID, "--open-mode: '%s' is not append or truncate", mode);
    return O_WRONLY | O_CREAT | O_APPEND | (strchr("tT", *mode) ? O_TRUNC : 0);
}

/* All files are opened before any rank starts, so emptying one again loses nothing. */
int step_io_open_files(StepIo *io, Error *error) {
    const Step *step = io->step;
    const int flags = output_flags(step, error);
    if (flags < 0)
        return flags;
    for (int stream = 0; stream < 3; stream++) {
        const char *value = stream_value(step, stream);
        if (!is_file(value) && strtoull(value, NULL, 10) >= step->n_ranks)
            return error_set(error, ERROR_INVALID, "--%s: the step has no rank %s",
                             option_names[stream], value);
    }

    for (uint64_t i = 0; i < step->n_ranks; i++) {
        RankIo *rank = &io->ranks[i];
        if (!needs_copy_of_input(step, i) &&
            (rank->input = open_stream(step, STDIN_FILENO, i, O_RDONLY, error)) < 0)
            return rank->input;
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
            RankOutput *output = &rank->outputs[stream - STDOUT_FILENO];
            output->is_shared = is_shared(step, stream);
            if ((output->target = open_stream(step, stream, i, flags, error)) < 0)
                return output->target;
            output->is_log = is_log(step, stream, output->target);
        }
    }
    return 0;
}
