/* The stdin, stdout and stderr of a step's ranks.
 *
 * A rank that has a file or stream to itself gets the descriptor. Otherwise srun stands between: it
 * copies its input to each rank, and passes on their output in whole lines, with --label after the
 * rank's number. It also stands before a regular file that is its own stdout or stderr, such as the
 * job's log, which a rank's `echo >/dev/stderr` would otherwise open anew and empty. */
#pragma once

#include <poll.h>

#include "cli/slurm/step.h"

typedef struct RankOutput {
    int target;       /* where it goes; closed once the rank has it itself */
    int pipe;         /* what the rank writes to, if srun stands between; or -1 */
    bool is_shared;   /* other ranks write to that target too */
    bool is_log;      /* the target is a regular file that srun has inherited */
    Buffer line;      /* the start of a line that is not yet complete */
    bool is_mid_line; /* a part of it has been passed on */
} RankOutput;

typedef struct RankIo {
    int input;       /* its own stdin; or -1 if it gets a copy of srun's */
    int input_pipe;  /* for that copy; or -1 */
    size_t n_copied; /* of StepIo.input */
    RankOutput outputs[2];
} RankIo;

typedef struct StepIo {
    const Step *step;
    RankIo *ranks;
    bool has_labels, is_unbuffered;
    Buffer input; /* what was read from stdin, and some rank has not yet taken */
    bool input_has_ended;
    bool has_lost_data;
} StepIo;

/* Opens the files of --input, --output and --error. Clear it after a failure too. */
int step_io_open(StepIo *io, const Step *step, Error *error);
void step_io_clear(StepIo *io);

/* step-files.c: the part of step_io_open() that opens each `input` and `target`. */
int step_io_open_files(StepIo *io, Error *error);

/* Gives the three descriptors to start a rank on, which the caller closes even after a failure. */
int step_io_connect(StepIo *io, uint64_t number, int fds[static 3]);
/* Passes on the last output of a rank that has ended. */
void step_io_finish(StepIo *io, uint64_t number);

static inline size_t step_io_count_fds(const StepIo *io) {
    return 1 + 3 * io->step->n_ranks;
}

/* Fills in what to poll. Returns true if it must be called again soon even if nothing is ready. */
bool step_io_prepare(const StepIo *io, struct pollfd *fds);
void step_io_pump(StepIo *io, const struct pollfd *fds);
