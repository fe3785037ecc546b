/* The store's interface to the event loop. Writes never wait for the disk; a thread syncs them.
 *
 * What store_write() has written survives any crash of a process. It also survives a power cut once
 * store_synced() has reached the value that store_written() had after it. That happens by itself
 * within 100 ms, and as soon as possible after store_sync(). */
#pragma once

#include "daemon/core/core.h"
#include "daemon/loop/loop.h"
#include "daemon/store/extras.h"

#define STORE_FILE "store.db"

typedef struct Database Database;
typedef struct Store Store;

/* Opens or makes the store in `folder` and restores a new core from it, core_restore_finish()
 * included. It blocks. A store that is damaged or of a newer version is left as it is, and the core
 * is then only good for core_free().
 *
 * There are no callbacks: any event that may change what the functions below return wakes the loop,
 * so call them again in each turn. */
int store_open(Loop *loop, const char *folder, Core *core, Store **ret, Error *error);
/* Syncs what was written, and blocks for it. */
void store_free(Store *store);

/* False if the store's path no longer leads to the open file, or another program has overwritten
 * it. This costs one system call, so ask before each turn. */
bool store_is_in_place(Store *store);
/* Whether the store's file has been deleted, not just moved. */
bool store_is_deleted(const Store *store);
/* False if the write-ahead log has been removed. Closing the store then saves the log's
 * contents. */
bool store_has_log(const Store *store);
/* For a store that is not in place. Call it just before store_free(), which then touches no
 * path. */
void store_disown(Store *store);

/* Writes what is dirty, if anything, in one transaction, and calls core_stored(). After a failure
 * it stays dirty and must not be acted on; call again after the next turn of the loop:
 *   -EAGAIN           a checkpoint has the file for a moment; `error` is not set
 *   -ENOTRECOVERABLE  a sync failed, so nothing more can be promised: exit. Given even if clean
 *   any other         the disk is full (ERROR_NO_SPACE) or failing; a timer brings a later turn */
int store_write(Store *store, Core *core, Error *error);
/* Waits for a running checkpoint, so that the next store_write() cannot return -EAGAIN. */
void store_settle(Store *store);

/* Archives the batches that are due (see core/archive.h), and returns whether any left memory. It
 * may be called only if store_can_archive(). */
bool store_can_archive(const Store *store, const Core *core);
bool store_archive(Store *store, Core *core);
/* Lends out the connection for reading the archive, which any one thread may then use. NULL unless
 * store_can_read(), which is false while a checkpoint is due or running. */
bool store_can_read(const Store *store);
Database *store_begin_read(Store *store);
void store_end_read(Store *store);
/* Explains the failure `r` of that connection. */
int store_read_error(const Store *store, int r, Error *error);

/* Whether changes to extras wait for a write. */
bool store_has_extras_to_write(const Store *store);
/* Whether the last write failed. */
bool store_is_failing(const Store *store);

/* Returns the extras that were stored at opening, highest number first. It works once, and the
 * caller clears them. */
Extras store_take_extras(Store *store);
/* Sets an extra in the next write. An empty dictionary deletes it. */
void store_put_extra(Store *store, uint64_t number, const Dict *dict);

/* Both count transactions. */
uint64_t store_written(const Store *store);
uint64_t store_synced(const Store *store);
/* Starts a sync of all that has been written, because a reply waits for it. */
void store_sync(Store *store);

/* How many bytes of reserved space have been released because the disk is full. */
uint64_t store_reserve_spent(const Store *store);
/* Refuses, with ERROR_NO_SPACE, new work of about `size` bytes that the disk has no room for. Ask
 * before a submit: the room that is left is for exits and cancels. */
int store_check_room(Store *store, size_t size, Error *error);
