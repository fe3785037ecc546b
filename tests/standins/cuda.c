/* Stands in for CUDA's driver library, on the machine that nvml.c describes, so that the script of
 * `make gpu-check` can itself be tested. As CUDA does, it counts the cards whose nodes it can open,
 * and then applies CUDA_VISIBLE_DEVICES. The cards must be listed in the order of the bus. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macro.h"
#include "tests/gpu-check/cuda-abi.h"

#define MOST_CARDS 16

DEFINE_CLEANUP(FILE *, fclose)

typedef struct Card {
    unsigned index;
    char uuid[96];
} Card;

static Card visible[MOST_CARDS];
static int n_visible;

static FILE *open_file(const char *prefix, unsigned number, const char *suffix, const char *mode) {
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s%u%s", getenv("CGSCHED_GPU_ROOT") ?: "", prefix, number,
             suffix);
    return fopen(path, mode);
}

static unsigned find_openable(Card *cards) {
    unsigned n = 0;
    for (unsigned index = 0; index < MOST_CARDS; index++) {
        _cleanup_(fclosep) FILE *file = open_file("nvml/", index, "", "re");
        char *rest = cards[n].uuid;
        if (!file || !fgets(rest, sizeof(cards->uuid), file) || !strsep(&rest, " ") || !rest)
            break;
        _cleanup_(fclosep) FILE *node =
            open_file("dev/nvidia", (unsigned)strtoul(rest, NULL, 10), "", "re");
        if (node)
            cards[n++].index = index;
    }
    return n;
}

int cuInit(_unused_ unsigned flags) {
    Card cards[MOST_CARDS];
    unsigned n = find_openable(cards);
    const char *wanted = getenv("CUDA_VISIBLE_DEVICES");
    for (unsigned i = 0; i < n; i++) {
        char number[16], list[1024];
        snprintf(number, sizeof(number), ",%u,", i);
        snprintf(list, sizeof(list), ",%s,", wanted ?: "");
        if (!wanted || strstr(list, number) || strstr(list, cards[i].uuid))
            visible[n_visible++] = cards[i];
    }
    return n_visible > 0 ? 0 : CUDA_ERROR_NO_DEVICE;
}

int cuDeviceGetCount(int *ret) {
    *ret = n_visible;
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char ret[CUDA_UUID_SIZE], int device) {
    const char *text = visible[device].uuid + strlen("GPU");
    for (int i = 0; i < CUDA_UUID_SIZE; i++, text += 2) {
        text += *text == '-';
        ret[i] = (unsigned char)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return 0;
}

static int give_handle(void **ret) {
    *ret = visible;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **ret, _unused_ int device) {
    return give_handle(ret);
}

int cuModuleLoadData(void **ret, _unused_ const void *text) {
    return give_handle(ret);
}

int cuModuleGetFunction(void **ret, _unused_ void *module, _unused_ const char *name) {
    return give_handle(ret);
}

int cuCtxSetCurrent(_unused_ void *context) {
    return 0;
}

int cuCtxSynchronize(void) {
    return usleep(50000);
}

static int tell_nvml(size_t mebibytes, unsigned load) {
    _cleanup_(fclosep) FILE *file = open_file("nvml/", visible[0].index, ".pids", "ae");
    return !file || fprintf(file, "%d %zu %u\n", getpid(), mebibytes, load) < 0;
}

int cuMemAlloc_v2(unsigned long long *ret, size_t size) {
    *ret = 1;
    return tell_nvml(size >> 20, 0);
}

/* Its eleven parameters are CUDA's. NOLINTNEXTLINE(readability-function-size) */
int cuLaunchKernel(_unused_ void *function, _unused_ unsigned grid_x, _unused_ unsigned grid_y,
                   _unused_ unsigned grid_z, _unused_ unsigned block_x, _unused_ unsigned block_y,
                   _unused_ unsigned block_z, _unused_ unsigned shared_bytes, _unused_ void *stream,
                   _unused_ void **parameters, _unused_ void **extra) {
    static bool is_busy;
    return TAKE(is_busy, true) ? 0 : tell_nvml(0, 90);
}
