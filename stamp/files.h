/* The files of one task: what it reads, and what it writes. */
#pragma once

#include "stamp/tree.h"

typedef struct TaskFile {
    char *path;
    char *label; /* for a fingerprint: "the input data.csv" */
    Tree tree;   /* empty if there is nothing at the path */
} TaskFile;

typedef VECTOR(TaskFile) TaskFiles;

/* Adds absolute paths, but for those in `except`. `what` is "input",
 * for instance. */
void files_add(TaskFiles *files, StringList paths, const StringSet *except, const char *what,
               const char *cwd);
void files_clear(TaskFiles *files);

/* Scans each, and leaves out of folders the paths in `excluded`. */
int files_scan(TaskFiles *files, const StringSet *excluded, bool may_be_missing, Error *error);
/* These add each file that is there to a fingerprint. The first waits until any later write would
 * change what it adds. `folder` is that of the stamps. */
void files_add_metadata(const TaskFiles *files, Buffer *fingerprint);
int files_add_contents(const TaskFiles *files, const char *folder, Buffer *fingerprint,
                       Error *error);
