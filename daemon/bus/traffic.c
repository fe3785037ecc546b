#include "daemon/bus/traffic.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define MESSAGE_OVERHEAD 1024 /* about what sd-bus allocates for an empty one */
/* A refused client may send this much, so that it gets to read why. */
#define MOST_FROM_REFUSED (8 << 20)

/* Nobody peeks at the socket. But the kernel lowers its peek offset by each byte that is read,
 * which makes that a counter. */
static void rewind_counter(Traffic *traffic) {
    traffic->peek_offset = INT_MAX;
    (void)setsockopt(sd_bus_get_fd(traffic->bus), SOL_SOCKET, SO_PEEK_OFF, &traffic->peek_offset,
                     sizeof(traffic->peek_offset));
}

static int bytes_since_last_message(const Traffic *traffic) {
    int offset;
    socklen_t size = sizeof(offset);
    if (getsockopt(sd_bus_get_fd(traffic->bus), SOL_SOCKET, SO_PEEK_OFF, &offset, &size) < 0 ||
        offset < 0)
        return 0;
    return traffic->peek_offset - offset;
}

void traffic_start(Traffic *traffic, sd_bus *bus, Ledger *ledger) {
    *traffic = (Traffic){.bus = bus, .ledger = ledger};
    rewind_counter(traffic);
}

void traffic_clear(Traffic *traffic) {
    debit_clear(&traffic->incomplete);
    traffic_queue_is_empty(traffic);
}

uint64_t traffic_take_message(Traffic *traffic) {
    if (!traffic->bus)
        return 0;
    int size = bytes_since_last_message(traffic);
    traffic->peek_offset -= size;
    if (traffic->peek_offset < INT_MAX / 2)
        rewind_counter(traffic);
    debit_clear(&traffic->incomplete);
    return (uint64_t)size;
}

static int lowest_free_fd(const Traffic *traffic) {
    _cleanup_close_ int fd = fcntl(sd_bus_get_fd(traffic->bus), F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? INT_MAX : fd;
}

void traffic_before_reading(Traffic *traffic) {
    if (traffic->bus)
        traffic->lowest_free_fd = lowest_free_fd(traffic);
}

/* The descriptors in a message that has not been read cannot be counted. But the kernel gives out
 * the lowest free numbers, so this keeps them to the lower half of the table. */
static bool took_scarce_fds(const Traffic *traffic) {
    struct rlimit limit = {0};
    int now = lowest_free_fd(traffic);
    return now > traffic->lowest_free_fd && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           (rlim_t)now > limit.rlim_cur / 2;
}

bool traffic_after_reading(Traffic *traffic, bool has_calls_on_hold) {
    if (!traffic->bus)
        return true;
    uint64_t size = (uint64_t)bytes_since_last_message(traffic);
    if ((size > 0 || has_calls_on_hold) && took_scarce_fds(traffic))
        return false;
    if (!traffic->ledger)
        return size <= MOST_FROM_REFUSED;
    debit_set(&traffic->incomplete, traffic->ledger, QUOTA_MESSAGES, size);
    return size <= SMALL_MESSAGE || ledger_room(traffic->ledger, QUOTA_MESSAGES) > 0;
}

void traffic_sent(Traffic *traffic, uint64_t size, uint64_t n_fds) {
    uint64_t n_queued = 0;
    if (!traffic->ledger || sd_bus_get_n_queued_write(traffic->bus, &n_queued) < 0 || n_queued == 0)
        return;
    debit_add(&traffic->unsent, traffic->ledger, QUOTA_MESSAGES, size + MESSAGE_OVERHEAD);
    debit_add(&traffic->unsent_fds, traffic->ledger, QUOTA_DESCRIPTORS, n_fds);
}

void traffic_queue_is_empty(Traffic *traffic) {
    debit_clear(&traffic->unsent);
    debit_clear(&traffic->unsent_fds);
}

bool traffic_is_over_quota(const Traffic *traffic) {
    return traffic->unsent.amount > 0 && ledger_room(traffic->ledger, QUOTA_MESSAGES) == 0;
}
