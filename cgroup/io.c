#include "cgroup/io.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "cgroup/tree.h"

#define BFQ_MOST 1000
#define WEIGHT_MOST 10000

/* Reads the disk's "MAJOR:MINOR". */
static int read_number(const char *folder, char *text, size_t size) {
    return cgroup_read(cgroup_at(AT_FDCWD, folder), "dev", text, size);
}

static bool is_in_memory(const char *name) {
    return startswith(name, "ram") || startswith(name, "zram");
}

/* The kernel throttles a request once, so a limit on both a volume and its disk does no harm. */
int cgroup_limit_io(Cgroup cgroup, uint64_t rate) {
    _cleanup_(globfree) glob_t disks = {0};
    if (glob("/sys/block/*", 0, NULL, &disks) == GLOB_NOSPACE)
        return -ENOMEM;

    char most[24] = "max";
    if (rate > 0)
        snprintf(most, sizeof(most), "%" PRIu64, rate);
    for (size_t i = 0; i < disks.gl_pathc; i++) {
        char number[24], line[96];
        if (is_in_memory(basename(disks.gl_pathv[i])))
            continue;
        int r = read_number(disks.gl_pathv[i], number, sizeof(number));
        if (r == -ENOENT) /* one path of a multipath disk */
            continue;
        if (r < 0)
            return r;
        snprintf(line, sizeof(line), "%s rbps=%s wbps=%s", number, most, most);
        r = cgroup_write(cgroup, "io.max", line);
        if (r < 0 && r != -ENODEV)
            return r;
    }
    return 0;
}

static int write_weight(Cgroup cgroup, const char *file, unsigned weight) {
    char text[16];
    snprintf(text, sizeof(text), "%u", weight);
    int r = cgroup_write(cgroup, file, text);
    return r == -ENOENT ? 0 : r; /* the kernel lacks that policy */
}

/* BFQ has the same default but a lower maximum, so weights above the default are scaled for it. */
int cgroup_weigh_io(Cgroup cgroup, unsigned weight) {
    weight = weight ?: IO_WEIGHT_DEFAULT;
    unsigned for_bfq = weight;
    if (weight > IO_WEIGHT_DEFAULT)
        for_bfq = IO_WEIGHT_DEFAULT + (weight - IO_WEIGHT_DEFAULT) *
                                          (BFQ_MOST - IO_WEIGHT_DEFAULT) /
                                          (WEIGHT_MOST - IO_WEIGHT_DEFAULT);
    int r = write_weight(cgroup, "io.weight", weight);
    return r < 0 ? r : write_weight(cgroup, "io.bfq.weight", for_bfq);
}

/* `policies` is a newline, and then the root cgroup's io.cost.qos. */
static bool weighs(const char *folder, const char *policies) {
    char text[256], wanted[sizeof(text) + 16];
    if (cgroup_read(cgroup_at(AT_FDCWD, folder), "queue/scheduler", text, sizeof(text)) >= 0 &&
        strstr(text, "[bfq]"))
        return true;
    if (read_number(folder, text, sizeof(text)) < 0)
        return false;
    snprintf(wanted, sizeof(wanted), "\n%s enable=1", text);
    return strstr(policies, wanted) != NULL;
}

unsigned io_count_weighing_disks(Buffer *others) {
    _cleanup_buffer_ Buffer path = {0}, policies = {0};
    buffer_putc(&policies, '\n');
    if (cgroup_folder_of("/", &path, NULL) >= 0) {
        buffer_puts(&path, "/io.cost.qos");
        (void)file_read_at(AT_FDCWD, buffer_string(&path), 1 << 20, &policies);
    }

    /* Loop devices and volumes have no "device". */
    _cleanup_(globfree) glob_t disks = {0};
    (void)glob("/sys/block/*/device", 0, NULL, &disks);
    unsigned count = 0;
    for (size_t i = 0; i < disks.gl_pathc; i++) {
        char *folder = disks.gl_pathv[i];
        *strrchr(folder, '/') = '\0';
        if (weighs(folder, buffer_string(&policies)))
            count++;
        else if (!startswith(basename(folder), "sr")) /* an optical drive */
            buffer_printf(others, "%s%s", others->size > 0 ? ", " : "", basename(folder));
    }
    return count;
}
