/* What file-job.c, which runs file jobs and seals results, shares with file-job-stage.c. */
#pragma once

#include "daemon/files/data-private.h"
#include "daemon/files/output-check.h"

typedef enum InputKind {
    INPUT_EMPTY,
    INPUT_EMBEDDED,
    INPUT_FILE,
    INPUT_GONE, /* a file that the thread found missing or damaged */
} InputKind;

typedef struct Input {
    InputKind kind;
    Sealed sealed;
    Buffer bytes;
} Input;

struct FileJob {
    Data *data;
    Owner *owner; /* not for the thread */
    UserFolder user_folder;
    Workers *workers;
    int (*work)(FileJob *job);    /* on a thread, perhaps several times */
    void (*finish)(FileJob *job); /* on the loop, before `done`; or NULL */
    FileJobDone done;             /* or NULL */
    void *userdata;
    atomic_bool interrupted;
    bool discard;

    Sealed sealed;
    VECTOR(Input) inputs;
    bool needs_room; /* its logs go to the data folder, so check for room first */
    bool needs_tmp;
    OutputCheck check;
    usec_t resume_since;
    int fd;
    Debit reserved; /* room for the copy of `fd` */
    Error refusal;  /* why that is not to be made */
    Buffer bytes;

    bool waits_for_room; /* on a DiskFault it retries instead of failing */
    DiskFault fault;     /* that the last try met */
    bool stalled;        /* it is counted in data->n_stalled */
    usec_t retry_delay;
    Timer retry;
    Link link; /* in data->retrying */

    int r; /* 1 if it sealed a result */
    Error error;
};

FileJob *file_job_new(Data *data, const Attempt *attempt, FileJobDone done, void *userdata);
FileJob *file_job_run(FileJob *job, Workers *workers, int (*work)(FileJob *job));
