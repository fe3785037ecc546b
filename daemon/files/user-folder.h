/* One user's part of the data folder: the names in it, and the only ways to touch it.
 *
 *     UID/logs/NNN/ID.ATTEMPT.out, .err    and .rejected, a result that was not a file
 *     UID/results/NNN/ID.ATTEMPT
 *     UID/work/ID.ATTEMPT.TAG.result, .inputs  while the attempt lives
 *
 * NNN is the thousands of the id, so the folders are bounded in number and never need removing.
 * TAG is the store's own. A task of a store that was deleted may still run and write its result by
 * path, and that must not become the result of a new task with the same id.
 *
 * The user can put anything there. So a shared scheduler acts with their file system ids, between
 * area_enter() and area_leave(), and follows no link. All of it may be called from any thread. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "protocol/ids.h"

typedef struct Area {
    const char *root;
    bool shared;
    uid_t uid;
    gid_t gid;
    const char *tag;             /* with its dot; or empty */
    const atomic_bool *disowned; /* once set, the paths are another scheduler's: all fails */
} Area;

typedef enum FileKind {
    FILE_STDOUT,
    FILE_STDERR,
    FILE_REJECTED,
    FILE_RESULT,
    FILE_DRAFT, /* $CGSCHED_RESULT */
    FILE_INPUTS,
    FILE_EMPTY, /* the input that a task without a result gives */
} FileKind;

/* What an attempt's files are named from. */
typedef struct FileKey {
    TaskId id;
    uint32_t attempt;
} FileKey;

unsigned area_bucket(TaskId id);
char *area_path(const Area *area, FileKind kind, FileKey key);

const Area *area_enter(const Area *area);
void area_leave(const Area **area);
/* Until the end of the block. */
#define AREA_ENTER(area) _cleanup_(area_leave) _unused_ const Area *entered_ = area_enter(area)

/* These two enter the area themselves. */

/* Makes what is missing above a file of this kind. */
int area_make_folders(const Area *area, FileKind kind, TaskId id);
/* An O_PATH descriptor of whatever is there. */
int area_find(const Area *area, const char *path);

/* The rest are called inside it. */

/* Never blocks on a FIFO and never follows the last link. Makes files with mode 0600. */
int area_open(const Area *area, const char *path, int flags);
/* Opens the folder that holds `path`. */
int area_open_folder(const Area *area, const char *path, int flags);
int area_rename(const Area *area, const char *from, const char *to);
/* Removes a file, or a folder with all that is in it. */
int area_remove(const Area *area, const char *path);
