/* Opens and closes the store's files. They are created atomically, and checked before anything
 * writes to them. */
#pragma once

#include <sys/stat.h>

#include "daemon/core/core.h"
#include "daemon/store/database.h"
#include "daemon/store/reserved-space.h"

typedef struct StoreFiles {
    char *path, *log_path, *mark_path;
    Database db;
    Database reader; /* a second connection, for the thread that reads the archive */
    int log_fd, mark_fd;
    ReservedSpace reserved_space;

    /* For displaced.c. */
    int path_fd;      /* O_PATH, as closing any other kind would drop SQLite's lock */
    struct stat file; /* the database, as it was last known to be ours */
    bool is_whole;    /* the file is complete without the log: the last checkpoint succeeded */
    bool overwritten, disowned;
} StoreFiles;

/* Opens the files and loads them into a new core. Call store_files_close() after a failure too. */
int store_files_open(StoreFiles *files, const char *folder, Core *core, Error *error);
void store_files_close(StoreFiles *files);
/* Call after each checkpoint, the only time that the database file itself is written. */
void store_files_note_checkpoint(StoreFiles *files, int result);
