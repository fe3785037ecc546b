/* Finds a scheduler's processes in /proc, where no cgroup lists them.
 *
 * A process is in the tree of its nearest ancestor that is a subreaper of the scheduler. Those are
 * known by their name, and by their current folder, which is the tree's. The keeper's is the folder
 * of all trees, and so is that of a daemon which a task has started. These two, and what they fork,
 * are in no tree, whoever their ancestors are.
 *
 * There is one table for all threads. An update lists /proc, but reads only the new processes. */
#pragma once

#include "base/alloc.h"
#include "proctrack/tree.h"

typedef enum Selection {
    SELECT_MEMBERS,    /* of the tree */
    SELECT_SUBREAPERS, /* of the tree */
    SELECT_KEEPERS,
    SELECT_STRAYS, /* descendants of a keeper whose subreaper has died */
} Selection;

typedef struct ListedProcess {
    pid_t pid;
    uint64_t start_ticks; /* which tell it from a later process with that pid */
    unsigned depth;       /* how many generations below its subreaper it is */
} ListedProcess;

typedef VECTOR(ListedProcess) ProcessList;

/* Replaces the list's items. Parents come before their children. With very many processes on the
 * machine, it may miss those of the last few milliseconds. */
int process_table_select(Tree tree, Selection selection, ProcessList *list);
/* Has the next selection miss none. */
void process_table_expire(void);
/* As proctrack_path_of(). */
int process_table_tree_of(const Proctrack *proctrack, pid_t pid, Buffer *name);

/* Returns a pidfd, or -ESRCH if it is gone. */
int listed_process_open(const ListedProcess *process);
/* One that is gone, or has changed its user, is no error. */
int listed_process_signal(const ListedProcess *process, int number);
/* The same for all that are selected. */
int process_table_signal(Tree tree, Selection selection, int number);
