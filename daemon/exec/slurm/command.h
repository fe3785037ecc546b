/* Runs client.sh as a cluster's user, with the environment that one of their tasks was
 * submitted with: that is where Slurm's commands and settings are to be found. So the daemon itself
 * reads nothing in the user's folder, and a hung network folder stalls only the child. */
#pragma once

#include "daemon/exec/slurm/state.h"

typedef struct Command {
    const char *verb; /* of client.sh */
    StringList arguments;
    const SlurmJob *job; /* whose environment finds Slurm; NULL if Slurm is not needed */
    const Buffer *input; /* or NULL */
    void (*done)(void *cluster, const ChildResult *result);
} Command;

/* If the command cannot be started, `done` is called at once with that failure. */
void command_start(Cluster *cluster, const Command *command, Child **ret);
/* Its error output, on one line. The caller frees it. */
char *command_complaint(const ChildResult *result);
/* Whether the text has one of the phrases, which end in NULL. */
bool text_mentions(const char *text, const char *const *phrases);
