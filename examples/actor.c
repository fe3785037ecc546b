/* An actor in C: it keeps a running total of the 64-bit integers that it is sent.
 *
 *     cc actor.c $(pkg-config --cflags --libs cgsched) -o total
 *     cgsched actor start total --protocol binary -- ./total
 *     cgsched call --file numbers.bin total
 */
#include <cgsched.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int serve(cgsched_worker *worker, const char *data, size_t size, uint64_t *total) {
    uint64_t number;
    if (size % sizeof(number) != 0)
        return cgsched_worker_fail(worker, "the size is not a multiple of 8");

    for (size_t at = 0; at < size; at += sizeof(number)) {
        memcpy(&number, data + at, sizeof(number));
        *total += number;
    }
    printf("the total is now %" PRIu64 "\n", *total); /* this goes to the worker's log */
    fflush(stdout);
    return cgsched_worker_answer(worker, total, sizeof(*total));
}

int main(void) {
    cgsched_worker *worker = NULL;
    const void *data;
    size_t size;
    uint64_t total = 0;

    int r = cgsched_worker_new(&worker);
    while (r >= 0 && (r = cgsched_worker_next(worker, &data, &size)) > 0)
        r = serve(worker, data, size, &total);
    if (r < 0)
        fprintf(stderr, "cannot serve calls: %s\n", strerror(-r));
    cgsched_worker_free(worker);
    return r < 0;
}
