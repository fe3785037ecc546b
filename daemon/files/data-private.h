/* What the files of this folder share.
 *
 *     data.c            sets up the data folder and its threads
 *     identity.c        ties the data folder to one store
 *     data-users.c      finds each user's folder
 *     user-folder.c     the names in a user's folder, and access with the user's ids
 *     file-job.c        runs an attempt's file work on a thread
 *     file-job-stage.c  prepares an attempt's folders and inputs
 *     sealed.c          makes and checks the files of results
 *     output-check.c    checks whether an attempt's writes may have failed
 *     disk.c            checks whether the disk has room
 *     open.c            opens logs and results for clients
 *     small-results.c   reads the small results of a page of records
 *     evict.c           evicts results
 *     quota.c           holds each user to their quota of disk
 *     disk-usage.c      adds up the space that a user's folder takes
 *     trim.c            holds logs to their maximum size
 *     garbage-scan.c    finds files that should be gone
 *     removal.c         removes files */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "daemon/files/disk.h"
#include "daemon/files/file-job.h"
#include "daemon/loop/workers.h"

DEFINE_CLEANUP(DIR *, closedir)

/* A folder of logs that was recently seen to exist, so that a start need not check it again. */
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
    History *history;
    bool is_local; /* on a file system that answers at once */
    atomic_bool closing, disowned;
    char tag[16];    /* see user-folder.h */
    usec_t moved_at; /* when the folder was last found at a new path; or 0 */
    uint64_t margin; /* with less free, the disk counts as full */

    Link retrying;       /* of FileJob: those that wait to be tried again */
    unsigned n_stalled;  /* file jobs that wait for room on the disk */
    char obstacle[1024]; /* why they wait, if n_stalled > 0 */

    /* Separate thread pools, so that a checksum of many gigabytes (bulk) delays neither the opening
     * of logs (quick) nor removals (sweeper) nor quota.c (counters). */
    Workers *bulk, *quick, *sweeper, *counters;
    KnownFolder known[1024];
    bool prepares_folders; /* a thread is preparing the folders of upcoming tasks */
    Link openings;         /* of Opening: results that are being opened for clients */

    Removals removals;
    usec_t removals_due; /* monotonic: the latest time for them, even if tasks keep ending */
    Timer removal_timer;
    Removals scanned; /* from the garbage scan; removed once this turn is stored */
    Timer garbage_scan_timer;

    Timer trim_timer;
    bool trim_busy;
    usec_t trim_pause;

    Timer quota_timer;
    bool quota_busy;
    usec_t quota_pause; /* the pause after a search that evicted nothing */

    struct DiskQuotas *disk_quotas; /* NULL until a user has one */
};

/* For workers_run_for(). The one user of a private scheduler may take all the threads. */
static inline uid_t work_user(const UserFolder *user_folder) {
    return user_folder->shared ? user_folder->uid : WORK_OF_NOBODY;
}

UserFolder data_user_folder_of_user(const Data *data, uid_t uid);
/* Steps through the user folders. `root` is the opened data folder, and may be NULL. */
bool data_next_user_folder(const Data *data, DIR *root, UserFolder *ret);
/* Tells the core whether a result's file was found intact, unless the result has been replaced
 * since. */
void data_note_check(Data *data, const Sealed *sealed, bool whole);
bool data_is_opening(const Data *data, TaskId id);

/* Interrupts the file jobs that wait to be tried again. */
void file_jobs_cancel_retries(Data *data);

void remove_garbage(Data *data);
void removals_flush(Data *data);
void evict_over_quota(Data *data);

/* Starts the timer that trims the logs of running tasks, if `log-size` is set. */
void trim_watch(Data *data);
/* Keeps only the last `most` bytes of a log. Call it after USER_FOLDER_ENTER(). */
void trim_log(const UserFolder *user_folder, const char *path, uint64_t most);
/* Moves a log's descriptor to the first byte that is kept. */
void trim_seek(int fd, const struct stat *status);

void disk_quota_note_start(Data *data, Owner *owner);
/* Charges for a file that the daemon has written, until the next count finds it. */
void disk_quota_note_copy(Data *data, Owner *owner, uint64_t size);
void disk_quotas_collect(Data *data);
/* Call once the threads have finished. */
void disk_quotas_free(struct DiskQuotas *quotas);
