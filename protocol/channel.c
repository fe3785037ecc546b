/* One read returns the descriptors of at most one write, and each write carries those of at most
 * one frame. So sets of descriptors arrive in the order of their frames, and a set that was cut
 * short still counts as one. */

#include "protocol/channel.h"

#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define READ_SIZE 16384
#define KEPT_CAPACITY (4 * READ_SIZE) /* a larger buffer is freed once it is empty */
#define MAX_FRAME (64U << 20)

typedef struct Header {
    uint32_t size, n_fds;
} Header;

/* Descriptors that wait to be sent with the frame at `offset`. */
typedef struct PendingFds {
    size_t offset;
    Descriptors descriptors;
    Link link;
} PendingFds;

typedef union Control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
} Control;

struct Channel {
    int fd;
    Buffer in, out;
    size_t taken, sent; /* the bytes of `in` that were parsed, and of `out` that were sent */
    Link pending_fds;
    Descriptors arrived[2]; /* one set for an incomplete frame, and one from the last read */
    size_t n_arrived;
};

void descriptors_close(Descriptors *descriptors) {
    while (descriptors && descriptors->n > 0)
        safe_close(descriptors->fds[--descriptors->n]);
}

void descriptors_add(Descriptors *descriptors, Dict *dict, const char *key, int fd) {
    if (fd < 0)
        return;
    assert(descriptors->n < CHANNEL_MAX_FDS);
    dict_add_uint(dict, key, descriptors->n);
    descriptors->fds[descriptors->n++] = fd;
}

int descriptors_add_copy(Descriptors *descriptors, Dict *dict, const char *key, int fd) {
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (fd >= 0 && copy < 0)
        return -errno;
    descriptors_add(descriptors, dict, key, copy);
    return 0;
}

void message_clear(Message *message) {
    descriptors_close(&message->descriptors);
    *message = (Message){0};
}

int message_take_fd(Message *message, const char *key) {
    uint64_t position = dict_get_uint(&message->dict, key, UINT64_MAX);
    return position < message->descriptors.n ? TAKE_FD(message->descriptors.fds[position]) : -1;
}

Channel *channel_new(int fd) {
    Channel *channel = calloc(1, sizeof(Channel));
    if (!channel) {
        safe_close(fd);
        return NULL;
    }
    channel->fd = fd;
    list_init(&channel->pending_fds);
    return channel;
}

static void pending_fds_free(PendingFds *pending) {
    descriptors_close(&pending->descriptors);
    free(pending);
}

void channel_free(Channel *channel) {
    if (!channel)
        return;
    LIST_DRAIN (pending, &channel->pending_fds, PendingFds, link)
        pending_fds_free(pending);
    while (channel->n_arrived > 0)
        descriptors_close(&channel->arrived[--channel->n_arrived]);
    buffer_clear(&channel->in);
    buffer_clear(&channel->out);
    /* close() alone would not hang up while a pending poll, or a child before its exec, holds the
     * socket. */
    shutdown(channel->fd, SHUT_RDWR);
    safe_close(channel->fd);
    free(channel);
}

int channel_fd(const Channel *channel) {
    return channel->fd;
}

size_t channel_backlog(const Channel *channel) {
    return channel->out.size - channel->sent;
}

static void drop_front(Buffer *buffer, size_t *done) {
    buffer_erase(buffer, 0, TAKE(*done, 0));
    if (buffer->size == 0 && buffer->capacity > KEPT_CAPACITY)
        buffer_clear(buffer);
}

int channel_queue(Channel *channel, const Dict *dict, Descriptors *descriptors) {
    size_t offset = channel->out.size, size = dict->bytes.size;
    size_t n_fds = descriptors ? descriptors->n : 0;
    PendingFds *pending = n_fds > 0 ? calloc(1, sizeof(PendingFds)) : NULL;
    bool possible = dict_status(dict) >= 0 && size <= MAX_FRAME && (pending || n_fds == 0);
    char *frame = possible ? buffer_extend(&channel->out, sizeof(Header) + size) : NULL;
    if (!frame) {
        channel->out.failed = false;
        descriptors_close(descriptors);
        free(pending);
        return size > MAX_FRAME ? -E2BIG : -ENOMEM;
    }

    Header header = {htole32((uint32_t)size), htole32((uint32_t)n_fds)};
    memcpy(mempcpy(frame, &header, sizeof(header)), buffer_string(&dict->bytes), size);
    if (pending) {
        *pending = (PendingFds){.offset = offset, .descriptors = *descriptors};
        descriptors->n = 0;
        list_append(&channel->pending_fds, &pending->link);
    }
    return 0;
}

static ssize_t send_with(int fd, struct iovec *bytes, const Descriptors *descriptors) {
    Control control = {0};
    struct msghdr message = {.msg_iov = bytes, .msg_iovlen = 1};
    if (descriptors) {
        size_t size = descriptors->n * sizeof(int);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), descriptors->fds, size);
    }
    ssize_t n = sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    return n < 0 ? -errno : n;
}

/* Sends up to the next frame that has descriptors of its own. */
static int send_some(Channel *channel) {
    PendingFds *own = NULL, *next = LIST_FIRST(&channel->pending_fds, PendingFds, link);
    if (next && next->offset == channel->sent) {
        own = next;
        next = list_entry(&channel->pending_fds, own->link.next, offsetof(PendingFds, link));
    }
    struct iovec bytes = {channel->out.data + channel->sent,
                          (next ? next->offset : channel->out.size) - channel->sent};
    ssize_t n = send_with(channel->fd, &bytes, own ? &own->descriptors : NULL);
    if (n < 0)
        return (int)n;
    channel->sent += (size_t)n;
    if (own)
        pending_fds_free(LIST_POP(&channel->pending_fds, PendingFds, link));
    return 0;
}

int channel_flush(Channel *channel) {
    int r = 0;
    while (r >= 0 && channel_backlog(channel) > 0)
        r = send_some(channel);

    if (channel->sent >= channel_backlog(channel)) {
        LIST_FOREACH (pending, &channel->pending_fds, PendingFds, link)
            pending->offset -= channel->sent;
        drop_front(&channel->out, &channel->sent);
    }
    return r == -EAGAIN ? 0 : r;
}

static int keep_descriptors(Channel *channel, struct msghdr *message) {
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    Descriptors arrived = {0};
    if (header && header->cmsg_type == SCM_RIGHTS) {
        arrived.n = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(arrived.fds, CMSG_DATA(header), arrived.n * sizeof(int));
    } else if (!(message->msg_flags & MSG_CTRUNC))
        return 0;

    if (channel->n_arrived == ELEMENTSOF(channel->arrived)) {
        descriptors_close(&arrived);
        return -EBADMSG;
    }
    channel->arrived[channel->n_arrived++] = arrived;
    return 0;
}

int channel_receive(Channel *channel) {
    drop_front(&channel->in, &channel->taken);
    size_t size = channel->in.size;
    struct iovec bytes = {buffer_extend(&channel->in, READ_SIZE), READ_SIZE};
    if (!bytes.iov_base)
        return -ENOMEM;

    Control control;
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    message.msg_control = &control;
    message.msg_controllen = sizeof(control);
    ssize_t n = recvmsg(channel->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    int r = n < 0 ? -errno : n == 0 ? -ECONNRESET : keep_descriptors(channel, &message);
    buffer_truncate(&channel->in, size + (size_t)MAX(n, 0));
    return r;
}

int channel_next(Channel *channel, Message *ret) {
    Header header;
    size_t available = channel->in.size - channel->taken;
    *ret = (Message){0};
    if (available < sizeof(header))
        return 0;
    const char *frame = channel->in.data + channel->taken;
    memcpy(&header, frame, sizeof(header));
    size_t size = le32toh(header.size), n_fds = le32toh(header.n_fds);
    if (size > MAX_FRAME)
        return -EBADMSG;
    if (available - sizeof(header) < size)
        return 0;

    if (dict_view(frame + sizeof(header), size, &ret->dict) < 0 ||
        (n_fds > 0 && channel->n_arrived == 0))
        return -EBADMSG;
    if (n_fds > 0) {
        ret->descriptors = channel->arrived[0];
        ret->incomplete = ret->descriptors.n != n_fds;
        channel->arrived[0] = channel->arrived[1];
        channel->n_arrived--;
    }
    channel->taken += sizeof(header) + size;
    return 1;
}

int channel_wait(Channel *channel, int timeout_msec, Message *ret) {
    for (;;) {
        int r = channel_next(channel, ret);
        if (r != 0)
            return MIN(r, 0);
        r = channel_flush(channel);
        if (r < 0)
            return r;

        short events = channel_backlog(channel) > 0 ? POLLIN | POLLOUT : POLLIN;
        if (poll(&(struct pollfd){.fd = channel->fd, .events = events}, 1, timeout_msec) == 0)
            return -ETIMEDOUT;
        r = channel_receive(channel);
        if (r < 0 && r != -EAGAIN)
            return r;
    }
}
