/* What the files of this folder share.
 *
 *     user-folder.c         names, and access as the user    sealed.c        results' files
 *     file-job.c        an attempt's work on a thread    file-job-stage.c   its folders and inputs
 *     disk.c         whether there is room            output-check.c  whether its writes failed
 *     evict.c        eviction and the quota           data.c          opening for clients
 *     garbage-scan.c       finding what should be gone      tidy.c          removing files
 *     identity.c     which store the folder serves    trim.c          the cap on logs */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "daemon/files/disk.h"
#include "daemon/files/file-job.h"
#include "daemon/loop/workers.h"

DEFINE_CLEANUP(DIR *, closedir)

/* A folder of logs that was there a moment ago. */
typedef struct KnownFolder {
    uid_t uid;
    unsigned bucket;
    usec_t until; /* monotonic */
} KnownFolder;

typedef struct Removal {
    uid_t uid;
    FileKey key;
    uint8_t kinds;    /* a bit for each FileKind */
    uint8_t if_empty; /* likewise */
} Removal;

typedef VECTOR(Removal) Removals;

struct Data {
    DataConfig config;
    char *root;
    Core *core;
    bool is_local; /* on a file system that answers at once */
    atomic_bool closing, disowned;
    char tag[16];    /* see Area */
    usec_t moved_at; /* when the folder was last found at a new path; or 0 */
    uint64_t margin; /* with less free, the disk counts as full */

    Link retrying;       /* of Chore, which wait to be tried again */
    unsigned n_stalled;  /* chores that wait for room on the disk */
    char obstacle[1024]; /* why, while there are any */

    /* A checksum of many gigabytes must hold up neither `logs` nor the removals. */
    Workers *bulk, *quick, *sweeper;
    KnownFolder known[64];
    bool looks_ahead; /* a thread is making sure of one */
    Link openings;    /* of results, for clients */

    Removals removals;
    usec_t removals_due; /* monotonic; even without a lull */
    Timer removal_timer;
    Removals scanned; /* like core->garbage, they wait for this turn to be stored */
    Timer garbage_scan_timer;

    Timer trim_timer;
    bool trim_busy;
    usec_t trim_pause;

    Timer quota_timer;
    bool quota_busy;
    usec_t quota_rest; /* how long it waits after a search that found too little */
};

UserFolder data_user_folder_of_user(const Data *data, uid_t uid);
/* Steps through the users' parts. `root` is the opened data folder, and may be NULL. */
bool data_next_user_folder(const Data *data, DIR *root, UserFolder *ret);
/* Passes on what a thread found when it opened a result, unless that has been replaced since. */
void data_note_check(Data *data, const Sealed *sealed, bool whole);
bool data_is_opening(const Data *data, TaskId id);

/* Ends the chores that wait to be tried again. */
void file_jobs_cancel_retries(Data *data);

void remove_garbage(Data *data);
void removals_flush(Data *data);
void evict_over_quota(Data *data);

/* Sees to it that the logs of running tasks are trimmed before long. */
void trim_watch(Data *data);
/* Inside the area. */
void trim_log(const UserFolder *user_folder, const char *path, uint64_t most);
/* Moves a log's descriptor to the first byte that is kept. */
void trim_seek(int fd, const struct stat *status);
