/* `cgsched put`: stores a file as a result. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/args/input.h"
#include "cli/commands/submitting.h"
#include "cli/output/message.h"

static int copy_rest(int from, int to) {
    char chunk[65536];
    for (;;) {
        ssize_t n = read(from, chunk, sizeof(chunk));
        int r = n <= 0 ? (n < 0 ? -errno : 0) : fd_write_all(to, chunk, (size_t)n);
        if (r < 0 || n == 0)
            return r;
    }
}

/* The scheduler takes only whole regular files, so anything else is first copied to an unlinked
 * temporary file. */
static int open_regular(const char *path, Error *error) {
    _cleanup_close_ int fd = input_open(path, error);
    struct stat status = {0};
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
                   lseek(fd, 0, SEEK_CUR) == 0))
        return TAKE_FD(fd);
    if (S_ISDIR(status.st_mode))
        return error_set(error, ERROR_INVALID, "%s is a folder: to store it, pipe in 'tar c'",
                         path);

    const char *folder = getenv("TMPDIR") ?: "/var/tmp";
    _cleanup_free_ char *name = xasprintf("%s/cgsched-put-XXXXXX", folder);
    _cleanup_close_ int copy = mkostemp(name, O_CLOEXEC);
    int r = copy < 0 || unlink(name) < 0 ? -errno : copy_rest(fd, copy);
    if (r < 0 || (lseek(copy, 0, SEEK_SET) < 0 && (r = -errno)))
        return error_set_errno(error, r, "cannot copy %s to %s", input_name(path), folder);
    return TAKE_FD(copy);
}

static int run_put(Invocation *invocation) {
    Error error;
    _cleanup_close_ int fd = open_regular(invocation->operands[0], &error);
    if (fd < 0)
        return usage_error("%s", error.message);
    cgsched_options_set_fd(invocation->request, "fd", fd);
    return submit_and_print(invocation, cgsched_put);
}

static const FlagGroup put_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("name", 'n', "NAME", KIND_TEXT, "a name to show and select it by"),
            VALUED("group", 'g', "NAME", KIND_GROUP, "a group to select it by"),
            SWITCH("no-sync", 0, "do not wait for the disk; a power cut may then lose it"),
            {0},
        },
};

COMMAND(put) = {
    .name = "put",
    .section = SECTION_RESULTS,
    .summary = "Store a file as a result, and print its id",
    .description = "Tasks take it with --input. The file - is stdin.",
    .usage = "FILE",
    .operands = KIND_FILE,
    .min_operands = 1,
    .max_operands = 1,
    .groups = {&put_flags},
    .examples = {{"data=$(cgsched put data.csv)", NULL},
                 {"cgsched submit --input \"$data\" --shell 'wc -l < $CGSCHED_INPUT_0'", NULL}},
    .run = run_put,
};
