#include "daemon/loop/fd-reserve.h"

#include <limits.h>
#include <poll.h>
#include <sys/resource.h>

/* The reserve is an eighth of the limit, within these bounds. */
#define SMALLEST_RESERVE 10
#define LARGEST_RESERVE 128
/* A lasting use leaves the reserve free twice over. */
#define MOST_NEEDED (2 * LARGEST_RESERVE)

static int descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur, INT_MAX);
}

/* The kernel gives out the lowest free number, so the highest numbers are the last to be taken and
 * only they need counting. poll() marks each that is not open. */
static int count_free(int limit) {
    struct pollfd highest[2 * MOST_NEEDED];
    int n = MIN(limit, (int)ELEMENTSOF(highest)), n_free = 0;
    for (int i = 0; i < n; i++)
        highest[i] = (struct pollfd){.fd = limit - 1 - i};
    if (poll(highest, (nfds_t)n, 0) < 0)
        return 0;
    for (int i = 0; i < n; i++)
        n_free += highest[i].revents == POLLNVAL;
    return n_free;
}

bool fd_reserve_allows(FdUse use) {
    int limit = descriptor_limit();
    int reserve = MIN(MAX(limit / 8, SMALLEST_RESERVE), LARGEST_RESERVE);
    return count_free(limit) > (use == FD_USE_LASTING ? 2 * reserve : reserve);
}

int fd_reserve_refuse(Error *error) {
    return error_set(error, ERROR_LIMIT,
                     "the scheduler has too many clients for its limit of %d open files\n"
                     "try again when some have ended, or restart it with a higher 'ulimit -Hn'",
                     descriptor_limit());
}
