/* One opening of a DRM node, as /proc/PID/fdinfo describes it. The kernel's
 * Documentation/gpu/drm-usage-stats.rst has the format. */
#pragma once

#include "daemon/gpu/gpu.h"

typedef struct DrmClient {
    size_t gpu;
    uint64_t id;
    int64_t memory; /* on the card itself; or GPU_UNKNOWN */
    /* Two counters in the same unit, time or cycles. The second is 0 if the driver has none. */
    uint64_t busy, elapsed;
} DrmClient;

typedef VECTOR(DrmClient) DrmClients;

/* False if the text is not that of a DRM client. `now` is monotonic. */
bool drm_client_parse(const char *text, usec_t now, DrmClient *ret);
const DrmClient *drm_clients_find(const DrmClients *clients, const DrmClient *like);
/* Its load since an earlier reading, which may be NULL; or GPU_UNKNOWN. */
int drm_client_load(const DrmClient *client, const DrmClient *earlier);
