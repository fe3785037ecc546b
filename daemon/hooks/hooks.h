/* The settings' hooks: shell lines that get the affected tasks on stdin, as a JSON array.
 *
 * What is due is stored with the ends and cancels that cause it, and deleted once the hook has
 * exited. So each reaches its hook at least once, however the daemon ends. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/core/core.h"
#include "daemon/exec/runner.h"
#include "daemon/store/store.h"

typedef struct Hooks Hooks;

typedef struct HooksConfig {
    Loop *loop;
    Core *core;
    Runner *runner;
    Store *store;
    const Settings *settings;
} HooksConfig;

/* Resumes the hooks that an earlier daemon left among the store's extras. */
Hooks *hooks_new(const HooksConfig *config, const Extras *extras);
/* Hooks that are running run on, and the next daemon runs them again. */
void hooks_free(Hooks *hooks);

/* Call before each write to the store. Takes the core's cancels and ended tasks, so that their jobs
 * are stored in the same transaction. */
void hooks_collect(Hooks *hooks);
/* Call once in each turn, after the write. Starts the hooks that are due. */
void hooks_run(Hooks *hooks);
bool hooks_are_busy(const Hooks *hooks);
