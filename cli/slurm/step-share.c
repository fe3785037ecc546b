/* The steps of a job share out its CPUs and GPUs among themselves.
 *
 * The scheduler gives each the same empty file, in which a byte stands for each CPU and GPU. A step
 * holds POSIX locks on its bytes, so they are free again however its srun ends. */
#include <fcntl.h>

#include "cli/output/message.h"
#include "cli/slurm/allocation.h"
#include "cli/slurm/step.h"

#define RETRY_EVERY (20 * USEC_PER_MSEC)
#define EXPLAIN_AFTER (2 * USEC_PER_SEC)

/* Offsets in the file. */
#define MUTEX 0 /* held while a step tries bytes, so that two do not each get half of enough */
#define FIRST_GPU 1
#define MOST_GPUS 64
#define FIRST_CPU (FIRST_GPU + MOST_GPUS)
/* From here on there is a byte for each size of step. Of the steps of one size that wait, only the
 * one that holds this byte keeps trying, and the others sleep in the kernel. */
#define FIRST_QUEUE ((off_t)1 << 30)

static int lock(int fd, int command, short type, off_t start, off_t length) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(fd, command, &range) < 0 ? -errno : 0;
}

/* Locks the first `wanted` free bytes of a range. Returns whether there were so many. */
static bool take(int fd, off_t first, uint64_t size, uint64_t wanted, uint64_t *ret_mask) {
    uint64_t taken = 0, mask = 0;
    for (uint64_t i = 0; i < size && taken < wanted; i++)
        if (lock(fd, F_SETLK, F_WRLCK, first + (off_t)i, 1) == 0) {
            mask |= i < MOST_GPUS ? UINT64_C(1) << i : 0;
            taken++;
        }
    if (ret_mask)
        *ret_mask = mask;
    return taken == wanted;
}

/* Returns 1 if it has taken its share, and 0 if it holds nothing. */
static int try_to_take(Step *step, int fd) {
    int r = lock(fd, F_SETLKW, F_WRLCK, MUTEX, 1);
    if (r < 0)
        return r;
    bool has_all = take(fd, FIRST_GPU, step->job_gpus, step->gpus, &step->gpu_mask) &&
                   take(fd, FIRST_CPU, step->job_cpus, step->cpus, NULL);
    return lock(fd, F_SETLK, F_UNLCK, MUTEX, has_all ? 1 : FIRST_QUEUE) ?: has_all;
}

static int wait_for_share(Step *step, int fd, usec_t patience) {
    const off_t queue = FIRST_QUEUE + (off_t)(step->cpus * (MOST_GPUS + 1) + step->gpus);
    const usec_t began = clock_now(CLOCK_MONOTONIC);
    const struct timespec pause = usec_to_timespec(RETRY_EVERY);
    bool has_explained = slurm_given(step->call, "quiet");

    int r = patience == USEC_INFINITY ? lock(fd, F_SETLKW, F_WRLCK, queue, 1) : 0;
    const usec_t first_try = clock_now(CLOCK_MONOTONIC);
    while (r == 0 && (r = try_to_take(step, fd)) == 0) {
        usec_t now = clock_now(CLOCK_MONOTONIC);
        if (now - began >= patience)
            return -EBUSY;
        if (now - first_try >= EXPLAIN_AFTER && !TAKE(has_explained, true))
            message("Job %" PRIu64 " step creation temporarily disabled, retrying (other steps "
                    "use its CPUs or GPUs; --overlap shares them)",
                    step->job.id);
        nanosleep(&pause, NULL);
    }
    return r < 0 ? r : lock(fd, F_SETLK, F_UNLCK, queue, 1);
}

static uint64_t first_gpus(uint64_t n) {
    return n > 0 ? UINT64_MAX >> (MOST_GPUS - n) : 0;
}

int step_take_share(Step *step, Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    cgsched_options_set_int(request, "id", (int64_t)step->job.id);
    usec_t patience;
    int r =
        job_patience(step->call, &patience, error)
            ?: slurm_check(step->call,
                           cgsched_begin_step(step->call->client, request, &step->share), error);
    if (r < 0)
        return r;
    step->job.step = cgsched_record_int(step->share, "step", 0);
    if (step->overlaps)
        step->gpu_mask = first_gpus(step->gpus);
    else
        r = wait_for_share(step, cgsched_record_fd(step->share, "fd"), patience);
    if (step->sees_job_gpus)
        step->gpu_mask = first_gpus(step->job_gpus);
    if (r == -EBUSY)
        return error_set(error, ERROR_CONFLICT, "Requested nodes are busy");
    return r < 0 ? error_set_errno(error, r, "cannot lock its share of the job") : 0;
}
