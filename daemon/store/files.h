/* The store's files: made whole or not at all, and checked before anything writes to them. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/store/ballast.h"
#include "daemon/store/database.h"

typedef struct StoreFiles {
    char *path, *log_path, *mark_path;
    Database db;
    int log_fd, mark_fd;
    Ballast ballast;
} StoreFiles;

/* Loads them into a new core. Close them after a failure too. */
int store_files_open(StoreFiles *files, const char *folder, Core *core, Error *error);
void store_files_close(StoreFiles *files);
