/* A store whose files another program removes, moves or overwrites while it is open. */
#pragma once

#include "daemon/store/files.h"

/* See store_is_in_place(), store_has_log() and store_disown(). While `in_checkpoint`, a thread has
 * the database. */
bool store_files_are_in_place(StoreFiles *files, bool in_checkpoint);
bool store_files_have_log(const StoreFiles *files);
void store_files_disown(StoreFiles *files);
