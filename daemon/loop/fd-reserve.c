#include "daemon/loop/fd-reserve.h"

#include <limits.h>
#include <poll.h>
#include <sys/resource.h>

/* The reserve is a sixteenth of the limit, within these bounds. */
#define SMALLEST_RESERVE 10
#define LARGEST_RESERVE 128
#define NUMBERS_COUNTED (4 * LARGEST_RESERVE)

/* How many descriptors each use must leave free, in percent of the reserve. */
static const int must_leave[] = {
    [FD_USE_BRIEF] = 100, [FD_USE_LASTING] = 150, [FD_USE_OPTIONAL] = 280};

static int descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (int)MIN(limit.rlim_cur, INT_MAX);
}

/* The kernel gives out the lowest free number, so the highest numbers are the last to be taken and
 * only they need counting. poll() marks each that is not open. */
static int count_free(int limit, int among) {
    struct pollfd highest[NUMBERS_COUNTED];
    int n = MIN(limit, among), n_free = 0;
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
    int reserve = MIN(MAX(limit / 16, SMALLEST_RESERVE), LARGEST_RESERVE);
    int needed = reserve * must_leave[use] / 100 + 1;
    /* Each client asks this, and as a rule the very highest numbers are all free. */
    return count_free(limit, needed) == needed || count_free(limit, NUMBERS_COUNTED) >= needed;
}

int fd_reserve_refuse(Error *error) {
    return error_set(error, ERROR_LIMIT,
                     "the scheduler has too many clients for its limit of %d open files\n"
                     "try again when some have ended, or restart it with a higher 'ulimit -Hn'",
                     descriptor_limit());
}
