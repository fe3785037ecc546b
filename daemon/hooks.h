/* The settings' hooks: shell lines that get the affected tasks on stdin, as a JSON array. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/exec/runner.h"
#include "daemon/settings.h"

typedef struct Hooks Hooks;

Hooks *hooks_new(Loop *loop, Core *core, Runner *runner, const Settings *settings);
/* Hooks that are running run on. */
void hooks_free(Hooks *hooks);

/* Once in each turn, after the write: takes the core's cancels and ends, and starts what is due. */
void hooks_run(Hooks *hooks);
bool hooks_are_busy(const Hooks *hooks);
