/* A CUDA program that needs only the driver.
 *
 *     cuda-probe list                  prints the UUID of each GPU that CUDA can use, without a
 * prefix cuda-probe hold MEBIBYTES FILE   takes memory on the first, writes FILE, and waits to be
 * killed cuda-probe spin MEBIBYTES FILE   the same, and keeps the GPU busy cuda-probe nvml prints
 * the path of NVML's library
 *
 * $CUDA_LIBRARY names another library than the driver's. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "tests/gpu-check/cuda-abi.h"

static void *library;

static void *find(const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        errx(EXIT_FAILURE, "%s", dlerror());
    return function;
}

static void check(const char *name, int status) {
    if (status != 0)
        errx(EXIT_FAILURE, "%s failed with CUDA error %d%s", name, status,
             status == CUDA_ERROR_OUT_OF_MEMORY ? ": out of memory" : "");
}

#define TRY(name, ...) ((typeof(name) *)find(#name))(__VA_ARGS__)
#define CALL(name, ...) check(#name, TRY(name, __VA_ARGS__))

static void open_library(const char *variable, const char *fallback) {
    library = dlopen(getenv(variable) ?: fallback, RTLD_NOW);
    if (!library)
        errx(EXIT_FAILURE, "%s", dlerror());
}

/* With every card denied, the start fails in ways that vary, and then there is nothing to list. */
static void list(void) {
    int count = 0;
    if (TRY(cuInit, 0) == 0)
        CALL(cuDeviceGetCount, &count);
    for (int device = 0; device < count; device++) {
        unsigned char uuid[CUDA_UUID_SIZE];
        CALL(cuDeviceGetUuid_v2, uuid, device);
        for (int i = 0; i < CUDA_UUID_SIZE; i++)
            printf("%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
        putchar('\n');
    }
}

static void *load_kernel(const char *program) {
    char path[4096];
    _cleanup_buffer_ Buffer text = {0};
    void *module, *function;
    snprintf(path, sizeof(path), "%.*sspin.ptx", (int)(basename(program) - program), program);
    if (file_read_at(AT_FDCWD, path, 1 << 20, &text) < 0)
        errx(EXIT_FAILURE, "cannot read %s", path);
    CALL(cuModuleLoadData, &module, buffer_string(&text));
    CALL(cuModuleGetFunction, &function, module, "spin");
    return function;
}

static _Noreturn void use(char **argv, bool spins) {
    void *context;
    unsigned long long memory;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, &context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuMemAlloc_v2, &memory, (size_t)strtoull(argv[2], NULL, 10) << 20);
    void *kernel = spins ? load_kernel(argv[0]) : NULL;
    if (file_write(argv[3], 0644, "ready\n", strlen("ready\n")) < 0)
        errx(EXIT_FAILURE, "cannot write %s", argv[3]);
    while (kernel) {
        CALL(cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
        check("cuCtxSynchronize", TRY(cuCtxSynchronize));
    }
    for (;;)
        pause();
}

int main(int argc, char **argv) {
    const char *verb = argc > 1 ? argv[1] : "";
    struct link_map *map;
    if (streq(verb, "nvml")) {
        open_library("CGSCHED_NVML", "libnvidia-ml.so.1");
        return dlinfo(library, RTLD_DI_LINKMAP, &map) < 0 || puts(map->l_name) < 0;
    }
    open_library("CUDA_LIBRARY", "libcuda.so.1");
    if (argc == 4 && (streq(verb, "hold") || streq(verb, "spin")))
        use(argv, streq(verb, "spin"));
    if (!streq(verb, "list"))
        errx(EXIT_FAILURE, "usage: cuda-probe list | nvml | hold|spin MEBIBYTES FILE");
    list();
    return EXIT_SUCCESS;
}
