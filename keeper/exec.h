/* Starts a command inside an attempt that is running.
 *
 * The keeper forks a *leader* into the attempt's tree, and forgets it. The leader forks the
 * command and waits for it. It shares a socket with the client that asked, so neither the keeper
 * nor the daemon is needed from then on: each byte from the client is a signal for the command, and
 * the leader's one message tells how the command ended (protocol/start-failure.h). */
#pragma once

#include "keeper/setup.h"

/* Handles an exec message. It takes the tree's descriptor, which may be a negative errno. Any
 * failure is reported to the client. */
void exec_start(const SetupContext *context, Message *message, int tree_fd);
