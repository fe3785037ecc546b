/* --notify: a shell line that runs when the tasks of a submit have ended.
 *
 * A notification is a task like any other, so it runs as its owner, once, whatever crashes. It is
 * made when its batch finishes. But a submit whose keys found earlier tasks covers more than one
 * batch, or none, so its notification is made at once, with those tasks as its prerequisites. */
#pragma once

#include "daemon/core/core.h"

/* Builds the submit request for the notification of a batch that has finished. */
void notification_request_for_batch(const Batch *batch, Dict *request);
/* The same for one that waits for `ids`, from the options and environment of their submit. */
void notification_request_for_ids(const Sweep *sweep, const Spec *spec, StringList environment,
                                  const Ids *ids, Dict *request);
/* Has a batch notify again when it next finishes. */
void notification_renew(Core *core, Batch *batch);

/* If the task is a notification that waited, appends the variables that say how the others ended.
 */
void notification_add_variables(const Core *core, const Task *task, Buffer *list);
