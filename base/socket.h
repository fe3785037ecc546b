/* Unix stream sockets at paths of any length. Descriptors are non-blocking and close-on-exec. */
#pragma once

#include <sys/socket.h>

#include "base/macro.h"

/* Replaces whatever is at the path, so the caller must hold a lock that guards it. */
int socket_listen(const char *path, mode_t mode);
int socket_connect(const char *path);
int socket_peer(int fd, struct ucred *ret);
