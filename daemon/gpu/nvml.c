#include "daemon/gpu/nvml.h"

#include <dlfcn.h>

#include "daemon/gpu/nvidia-nodes.h"

#define BIND(member, symbol, ...) nvml->member = dlsym(nvml->library, #symbol);

static bool bind_all(Nvml *nvml) {
    NVML_FUNCTIONS(BIND)
    BIND(error_string, nvmlErrorString)
    return nvml->init && nvml->shutdown && nvml->error_string && nvml->get_count &&
           nvml->get_device && nvml->get_uuid;
}

static const char *remedy(NvmlStatus status) {
    if (status == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
        return "the driver was upgraded: reboot, or reload its kernel modules";
    if (status == NVML_ERROR_DRIVER_NOT_LOADED)
        return "load the driver: modprobe nvidia";
    return "see what nvidia-smi and the kernel's log say";
}

Nvml *nvml_open(Buffer *fault) {
    const char *named = secure_getenv("CGSCHED_NVML");
    _cleanup_free_ Nvml *nvml = xnew(Nvml);
    nvml->library = dlopen(named ?: "libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!nvml->library) {
        const char *cause = dlerror();
        if (named || nvidia_has_nodes())
            buffer_printf(fault, "NVML cannot be loaded: %s\ninstall the driver's libraries",
                          cause);
        return NULL;
    }

    NvmlStatus status = NVML_SUCCESS;
    if (!bind_all(nvml))
        buffer_puts(fault, "NVML is too old\nupgrade the driver");
    else if ((status = nvml->init()) == NVML_SUCCESS)
        return TAKE_PTR(nvml);
    else if (status != NVML_ERROR_DRIVER_NOT_LOADED || nvidia_has_nodes() || nvidia_is_on_bus())
        buffer_printf(fault, "NVML does not start: %s\n%s", nvml->error_string(status),
                      remedy(status));
    dlclose(nvml->library);
    return NULL;
}

/* The library is unloaded too, so that the next open finds an upgraded one. */
void nvml_close(Nvml *nvml) {
    if (!nvml)
        return;
    nvml->shutdown();
    dlclose(nvml->library);
    free(nvml);
}
