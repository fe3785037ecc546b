#include "daemon/gpu/nvidia-nodes.h"

#include <glob.h>
#include <sys/sysmacros.h>

#include "daemon/gpu/drm.h"

#define NVIDIA_VENDOR_ID "0x10de"
#define DISPLAY_CLASS "0x03"
#define CARD_MINORS 248 /* the rest are for nodes that all cards share, such as nvidiactl */

static void add_matching(DeviceList *nodes, const char *pattern) {
    _cleanup_(globfree) glob_t found = {0};
    gpu_glob(&found, "%s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++)
        (void)device_list_add_path(nodes, found.gl_pathv[i]);
}

bool nvidia_has_nodes(void) {
    _cleanup_vector_ DeviceList nodes = {0};
    add_matching(&nodes, "/dev/nvidia[0-9]*");
    return nodes.n > 0;
}

static bool is_card(const char *address) {
    _cleanup_free_ char *vendor = gpu_read_file(PCI_DEVICES "/%s/vendor", address);
    _cleanup_free_ char *class = gpu_read_file(PCI_DEVICES "/%s/class", address);
    _cleanup_free_ char *events = gpu_read_file(PCI_DEVICES "/%s/uevent", address);
    return startswith(vendor, NVIDIA_VENDOR_ID) && startswith(class, DISPLAY_CLASS) &&
           (!strstr(events, "DRIVER=") || strstr(events, "DRIVER=nvidia\n"));
}

bool nvidia_is_on_bus(void) {
    _cleanup_(globfree) glob_t found = {0};
    gpu_glob(&found, PCI_DEVICES "/*");
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (is_card(basename(found.gl_pathv[i])))
            return true;
    return false;
}

/* The driver's helper makes nodes on first use, so one that is missing must be denied too. */
void nvidia_add_card_node(DeviceList *nodes, unsigned minor_number) {
    _cleanup_free_ char *path = xasprintf("%s/dev/nvidia%u", gpu_root(), minor_number);
    if (device_list_add_path(nodes, path) < 0)
        device_list_add(nodes, makedev(NVIDIA_MAJOR, minor_number));
}

/* `access` is a capability's file in /proc, which names the minor number of its node. */
static int add_capability(DeviceList *nodes, const char *access) {
    const char *number = strstr(access, "DeviceFileMinor:");
    if (!number)
        return -ENOENT;
    unsigned minor_number = (unsigned)strtoul(strchr(number, ':') + 1, NULL, 10);
    _cleanup_free_ char *path =
        xasprintf("%s/dev/nvidia-caps/nvidia-cap%u", gpu_root(), minor_number);
    if (device_list_add_path(nodes, path) >= 0)
        return 0;

    _cleanup_free_ char *drivers = gpu_read_file("/proc/devices");
    const char *line = strstr(drivers, " nvidia-caps\n");
    if (!line)
        return -ENOENT;
    while (line > drivers && line[-1] != '\n')
        line--;
    device_list_add(nodes, makedev((unsigned)strtoul(line, NULL, 10), minor_number));
    return 0;
}

#define GPU_INSTANCE "/proc/driver/nvidia/capabilities/gpu%u/mig/gi%u"

int nvidia_add_instance_nodes(DeviceList *nodes, unsigned minor_number, unsigned gpu_instance,
                              unsigned compute_instance) {
    _cleanup_free_ char *outer = gpu_read_file(GPU_INSTANCE "/access", minor_number, gpu_instance);
    _cleanup_free_ char *inner =
        gpu_read_file(GPU_INSTANCE "/ci%u/access", minor_number, gpu_instance, compute_instance);
    int r = add_capability(nodes, outer);
    return r < 0 ? r : add_capability(nodes, inner);
}

void nvidia_add_all_nodes(DeviceList *nodes) {
    add_matching(nodes, "/dev/nvidia[0-9]*");
    for (unsigned i = 0; i < CARD_MINORS; i++)
        device_list_add(nodes, makedev(NVIDIA_MAJOR, i));

    _cleanup_(globfree) glob_t found = {0};
    gpu_glob(&found, PCI_DEVICES "/*");
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (is_card(basename(found.gl_pathv[i])))
            drm_add_nodes(basename(found.gl_pathv[i]), nodes);
}
