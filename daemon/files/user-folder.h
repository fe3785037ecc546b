/* A user folder is one user's part of the data folder. All access to it goes through this file.
 *
 *     UID/logs/NNN/ID.ATTEMPT.out, .err    and .rejected, a result that was not a file
 *     UID/results/NNN/ID.ATTEMPT
 *     UID/work/ID.ATTEMPT.TAG.result, .inputs, .tmp, .script  while the attempt lives
 *     UID/stamps/                          which only cgsched-stamp touches
 *
 * NNN is the thousands of the id, so the folders are bounded in number and never need removing.
 * TAG identifies the store. A task of a store that was deleted may still run and write its result
 * by path, and that must not become the result of a new task with the same id.
 *
 * The user can put anything there. So a shared scheduler acts with their file system ids, between
 * user_folder_enter() and user_folder_leave(), and follows no link. All of it may be called from
 * any thread. */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "protocol/ids.h"

typedef struct UserFolder {
    const char *root;
    bool shared;
    uid_t uid;
    gid_t gid;
    const char *tag;             /* with its dot; or empty */
    const atomic_bool *disowned; /* once set, every operation fails; see data_disown() */
} UserFolder;

typedef enum FileKind {
    FILE_STDOUT,
    FILE_STDERR,
    FILE_REJECTED,
    FILE_RESULT,
    FILE_DRAFT, /* $CGSCHED_RESULT */
    FILE_INPUTS,
    FILE_TMP,    /* a folder: $TMPDIR */
    FILE_SCRIPT, /* the attempt's copy of a stored script */
    FILE_EMPTY,  /* the input that a task without a result gives */
} FileKind;

/* What an attempt's files are named from. */
typedef struct FileKey {
    TaskId id;
    uint32_t attempt;
} FileKey;

unsigned user_folder_bucket(TaskId id);
char *user_folder_path(const UserFolder *user_folder, FileKind kind, FileKey key);
char *user_folder_stamps(const UserFolder *user_folder);
/* What a name begins with; each member is 0 if it is missing. */
FileKey file_key_of_name(const char *name);

const UserFolder *user_folder_enter(const UserFolder *user_folder);
void user_folder_leave(const UserFolder **user_folder);
/* Acts with the user's file system ids until the end of the block. */
#define USER_FOLDER_ENTER(user_folder)                                                             \
    _cleanup_(user_folder_leave) _unused_ const UserFolder *entered_ =                             \
        user_folder_enter(user_folder)

/* On a shared scheduler, the calling thread gives up root's right to write past the file system's
 * quotas and into its reserved blocks. That is for good, so call it only on a thread for files. */
void user_folder_obey_quotas(const UserFolder *user_folder);

/* The next three call USER_FOLDER_ENTER() themselves. */

/* Makes the missing parent folders of a file of this kind. */
int user_folder_make_folders(const UserFolder *user_folder, FileKind kind, TaskId id);
/* Makes an empty folder in place of whatever is there. */
int user_folder_make_empty(const UserFolder *user_folder, const char *path);
/* An O_PATH descriptor of whatever is there. */
int user_folder_find(const UserFolder *user_folder, const char *path);

/* Call the rest after USER_FOLDER_ENTER(). */

/* Never blocks on a FIFO and never follows the last link. Makes files with mode 0600. */
int user_folder_open(const UserFolder *user_folder, const char *path, int flags);
/* Opens the folder that holds `path`. */
int user_folder_open_folder(const UserFolder *user_folder, const char *path, int flags);
int user_folder_rename(const UserFolder *user_folder, const char *from, const char *to);
/* Removes a file, or a folder with all that is in it. */
int user_folder_remove(const UserFolder *user_folder, const char *path);
