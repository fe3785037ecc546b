#include "protocol/inheritance.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/file.h"

#define LIMITS_FILE_SIZE 4096
#define SOFT_COLUMN 26 /* in each line of /proc/PID/limits */
#define HARD_COLUMN 47
#define IOPRIO_WHO_PROCESS 1

static_assert(sizeof(rlim_t) == sizeof(uint64_t), "the stored form has 64-bit limits");

static rlim_t read_limit(const char *field) {
    return startswith(field, "unlimited") ? RLIM_INFINITY : strtoull(field, NULL, 10);
}

/* After its heading, the file has a line for each limit, in the order of their numbers. */
static int parse_limits(const char *text, struct rlimit limits[INHERITED_LIMITS]) {
    for (int i = 0; i < INHERITED_LIMITS; i++) {
        text = strchr(text, '\n');
        if (!text || strcspn(++text, "\n") <= HARD_COLUMN)
            return -EBADMSG;
        limits[i] = (struct rlimit){read_limit(text + SOFT_COLUMN), read_limit(text + HARD_COLUMN)};
    }
    return 0;
}

/* Reads /proc, as prlimit() needs a capability for the processes of other users. */
int inheritance_read(pid_t pid, uid_t uid, Inheritance *ret) {
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%d", (int)pid);
    _cleanup_close_ int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? -ESRCH : -errno;

    errno = 0;
    ret->nice = getpriority(PRIO_PROCESS, (id_t)pid);
    if (errno != 0)
        return -errno;
    ret->io_priority = (int32_t)MAX(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, pid), 0);

    /* The open /proc folder refers to the original process, so these fail if the pid has been
     * reused since. */
    _cleanup_buffer_ Buffer text = {0};
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_uid != uid)
        return -ESRCH;
    int r = file_read_at(fd, "limits", LIMITS_FILE_SIZE, &text);
    if (r < 0)
        return r == -ENOENT ? -ESRCH : r;
    return parse_limits(buffer_string(&text), ret->limits);
}

static int assume_limit(int resource, struct rlimit wanted) {
    if (setrlimit(resource, &wanted) == 0)
        return 0;
    struct rlimit own;
    if (errno != EPERM || getrlimit(resource, &own) < 0)
        return -errno;
    own.rlim_cur = MIN(wanted.rlim_cur, own.rlim_max);
    return setrlimit(resource, &own) < 0 ? -errno : 0;
}

/* Failures are ignored: only raising a priority can fail, which leaves the process with less. */
static void assume_priorities(const Inheritance *inheritance) {
    (void)setpriority(PRIO_PROCESS, 0, inheritance->nice);
    /* Compare first: ioprio_set() allocates in the kernel, even for the same value. */
    if (syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0) != inheritance->io_priority)
        (void)syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, inheritance->io_priority);
}

int inheritance_assume(const Inheritance *inheritance) {
    int r = 0;
    for (int i = 0; i < INHERITED_LIMITS && r >= 0; i++)
        r = assume_limit(i, inheritance->limits[i]);
    assume_priorities(inheritance);
    return r;
}

void inheritance_to_dict(const Inheritance *inheritance, Dict *dict) {
    dict_add_bytes(dict, "inheritance", inheritance, sizeof(*inheritance));
}

bool inheritance_from_dict(const Dict *dict, Inheritance *ret) {
    DictEntry entry;
    if (!dict_find(dict, "inheritance", &entry) || entry.size < sizeof(*ret))
        return false;
    memcpy(ret, entry.value, sizeof(*ret));
    return true;
}
