/* The store as the loop uses it: writes that never wait for the disk, and syncs beside them.
 *
 * What store_write() has written survives any crash of a process. It also survives a power cut once
 * store_synced() has reached the value that store_written() had after it. That happens unasked
 * within 100 ms, and as soon as can be after store_sync(). */
#pragma once

#include "daemon/core/core.h"
#include "daemon/loop/loop.h"

#define STORE_FILE "store.db"

typedef struct Store Store;

/* Opens or makes the store in `folder` and restores a new core from it, core_restore_finish()
 * included. It blocks. A store that is damaged or of a newer version is left as it is, and the core
 * is then only good for core_free().
 *
 * There are no callbacks: whatever may change an answer of the functions below ends a turn of the
 * loop, so ask again after each. */
int store_open(Loop *loop, const char *folder, Core *core, Store **ret, Error *error);
/* Syncs what was written, and blocks for it. */
void store_free(Store *store);

/* Writes what is dirty, if anything, in one transaction, and calls core_stored(). After a failure
 * it stays dirty and must not be acted on; call again after the next turn of the loop:
 *   -EAGAIN           a checkpoint has the file for a moment; `error` is not set
 *   -ENOTRECOVERABLE  a sync failed, so nothing more can be promised: exit. Given even if clean
 *   any other         the disk is full (ERROR_NO_SPACE) or failing; a timer brings a later turn */
int store_write(Store *store, Core *core, Error *error);
/* Waits for a checkpoint that has the file, so that the next store_write() can be the last. */
void store_settle(Store *store);

/* Both count transactions. */
uint64_t store_written(const Store *store);
uint64_t store_synced(const Store *store);
/* An acknowledgement waits for all that has been written. */
void store_sync(Store *store);

/* Refuses, with ERROR_NO_SPACE, new work of about `size` bytes that the disk has no room for. Ask
 * before a submit: the room that is left is for exits and cancels. */
int store_check_room(Store *store, size_t size, Error *error);
