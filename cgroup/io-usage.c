#include "cgroup/io-usage.h"

#include <dirent.h>
#include <stdio.h>

#include "base/file.h"

#define MAX_TEXT (1 << 20)

/* Whether the device, such as "253:0", passes its requests on to others, as LVM and RAID do. Those
 * count the same bytes again. */
static bool is_stacked(const char *line) {
    char path[64];
    snprintf(path, sizeof(path), "/sys/dev/block/%.*s/slaves", (int)strspn(line, "0123456789:"),
             line);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(folder));)
        found = entry->d_name[0] != '.';
    closedir(folder);
    return found;
}

static void add_devices(char *text, CgroupIo *io) {
    CgroupIo stacked = {0};
    bool has_several = strchr(text, '\n') != strrchr(text, '\n');
    for (char *rest, *line = strtok_r(text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        CgroupIo *sum = has_several && is_stacked(line) ? &stacked : io;
        sum->read += cgroup_text_value(line, "rbytes");
        sum->written += cgroup_text_value(line, "wbytes");
    }
    /* A driver need not charge what it passes on to the cgroup. */
    io->read = io->read ?: stacked.read;
    io->written = io->written ?: stacked.written;
}

int cgroup_io(Cgroup cgroup, CgroupIo *ret) {
    *ret = (CgroupIo){0};
    _cleanup_close_ int fd = cgroup_open_file(cgroup, "io.stat", O_RDONLY);
    if (fd < 0)
        return fd;
    _cleanup_buffer_ Buffer text = {0};
    int r = fd_read_all(fd, MAX_TEXT, &text);
    if (r >= 0 && text.size > 0)
        add_devices(text.data, ret);
    return r;
}
