/* Dictionaries and descriptors over a Unix stream socket, without ever blocking or aborting.
 *
 * A frame is the dictionary's size and the number of descriptors (4 bytes each, little-endian),
 * then the dictionary. The descriptors are sent with the frame's first byte. */
#pragma once

#include "base/list.h"
#include "protocol/dict.h"
#include "protocol/limits.h"

/* Enough for a task: its three streams, its terminal, three descriptors that the keeper holds open
 * for it, and those that it inherits. */
#define CHANNEL_MAX_FDS (7 + LIMIT_INHERITED_FDS)

typedef struct Descriptors {
    int fds[CHANNEL_MAX_FDS];
    size_t n;
} Descriptors;

void descriptors_close(Descriptors *descriptors);
/* Takes fd, and adds its position to the dictionary under the key. Does nothing with -1. */
void descriptors_add(Descriptors *descriptors, Dict *dict, const char *key, int fd);
/* The same with a copy of fd. */
int descriptors_add_copy(Descriptors *descriptors, Dict *dict, const char *key, int fd);

typedef struct Message {
    Dict dict; /* a view, until the next channel_receive() */
    Descriptors descriptors;
    bool incomplete; /* some of its descriptors were lost, as this process has too many open */
} Message;

void message_clear(Message *message);
/* Takes the descriptor whose position the key gives; -1 if there is none. */
int message_take_fd(Message *message, const char *key);

typedef struct Channel Channel;

/* Takes the socket, also when it fails for want of memory and returns NULL. */
Channel *channel_new(int fd);
void channel_free(Channel *channel);
DEFINE_CLEANUP(Channel *, channel_free)
int channel_fd(const Channel *channel);

/* Queues a message. Takes its descriptors, which may be NULL, whatever the result. After a failure
 * the channel is as it was. */
int channel_queue(Channel *channel, const Dict *dict, Descriptors *descriptors);
/* Sends as much of the queue as the socket takes without blocking. */
int channel_flush(Channel *channel);
/* The bytes that are queued. */
size_t channel_backlog(const Channel *channel);

/* Reads once: -EAGAIN if there was nothing, -ECONNRESET at the end. Take all messages before the
 * next call. */
int channel_receive(Channel *channel);
/* 1 with a message, 0 if none is complete, or -EBADMSG. */
int channel_next(Channel *channel, Message *ret);
/* Blocks until there is a message, sending the queue meanwhile. Fails with -ETIMEDOUT. */
int channel_wait(Channel *channel, int timeout_msec, Message *ret);
