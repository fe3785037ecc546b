#include "daemon/gpu/drm-client.h"

#define NSEC_IN_USEC 1000

static uint64_t parse_amount(const char *text) {
    char *unit;
    uint64_t amount = strtoull(text, &unit, 10);
    if (startswith(unit, " KiB"))
        return amount << 10;
    return startswith(unit, " MiB") ? amount << 20 : amount;
}

static void add_memory(int64_t *sum, uint64_t amount) {
    int64_t before = MAX(*sum, 0);
    *sum = before + (int64_t)MIN(amount, (uint64_t)(INT64_MAX - before));
}

/* amdgpu and xe call the card's memory "vram", and i915 "local". Older kernels have only
 * "drm-memory-", which newer ones repeat as "drm-resident-". */
bool drm_client_parse(const char *text, usec_t now, DrmClient *ret) {
    int64_t resident = GPU_UNKNOWN, legacy = GPU_UNKNOWN;
    uint64_t nanoseconds = 0, cycles = 0, all_cycles = 0;
    bool has_id = false, has_engine = false;
    *ret = (DrmClient){0};
    for (const char *line = text, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        const char *colon = memchr(line, ':', (size_t)(end - line));
        uint64_t amount = colon ? parse_amount(colon + 1) : 0;
        if (startswith(line, "drm-client-id:")) {
            ret->id = amount;
            has_id = true;
        } else if (startswith(line, "drm-resident-vram") || startswith(line, "drm-resident-local"))
            add_memory(&resident, amount);
        else if (startswith(line, "drm-memory-vram"))
            add_memory(&legacy, amount);
        else if (startswith(line, "drm-engine-") && !startswith(line, "drm-engine-capacity-")) {
            nanoseconds += amount;
            has_engine = true;
        } else if (startswith(line, "drm-cycles-"))
            cycles += amount;
        else if (startswith(line, "drm-total-cycles-"))
            all_cycles = MAX(all_cycles, amount);
    }
    ret->memory = resident != GPU_UNKNOWN ? resident : legacy;
    ret->busy = has_engine ? nanoseconds / NSEC_IN_USEC : cycles;
    ret->elapsed = has_engine ? now : all_cycles;
    return has_id;
}

const DrmClient *drm_clients_find(const DrmClients *clients, const DrmClient *like) {
    for (size_t i = 0; i < clients->n; i++)
        if (clients->items[i].gpu == like->gpu && clients->items[i].id == like->id)
            return &clients->items[i];
    return NULL;
}

int drm_client_load(const DrmClient *client, const DrmClient *earlier) {
    if (!earlier || client->elapsed <= earlier->elapsed)
        return GPU_UNKNOWN;
    uint64_t busy = saturating_sub(client->busy, earlier->busy);
    return (int)MIN(DIV_ROUND_UP(100 * busy, client->elapsed - earlier->elapsed), 100U);
}
