/* The progress bar of `cgsched wait` and `submit --wait`. */
#pragma once

#include "cli/args/command.h"

/* Something that prints while tasks are waited for. */
typedef struct ProgressHook {
    /* Called for each frame, with a client whose calls may time out. It must call
     * progress_erase() before it prints. Returns whether the bar may be drawn. */
    bool (*advance)(cgsched_client *client, void *userdata);
    /* Called once the tasks have ended. Returns a negative errno from the client. */
    int (*finish)(cgsched_client *client, void *userdata);
    void *userdata;
} ProgressHook;

/* Draws a progress bar on stderr, if that is a terminal, until the wait in the request is over, and
 * gives the future that holds its outcome. `hook` may be NULL. Returns a negative errno from the
 * invocation's client. */
int progress_wait(Invocation *invocation, const ProgressHook *hook, cgsched_future **ret);
/* Erases the bar, if it is showing. */
void progress_erase(void);
