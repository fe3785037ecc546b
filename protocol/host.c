#include "protocol/host.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

#define HOST_FILE "host"
#define HOST_FORMAT "name %s\nmachine %s\nboot %s\npid-namespace %" PRIu64 "\n"
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU /* the kernel's PROC_PID_INIT_INO */
#define ZFS_MAGIC 0x2FC12FC1
#define BCACHEFS_MAGIC 0xCA451A4E

DEFINE_CLEANUP(DIR *, closedir)

/* How surely a state folder is this host's. */
typedef enum Claim {
    CLAIM_NONE,
    CLAIM_INHERITED, /* an earlier start of this machine or container may have left it */
    CLAIM_INHERITED_BY_NAME,
    CLAIM_SAME_NAMES,
    CLAIM_SAME_PROCESSES,
} Claim;

static void read_id(const char *path, size_t length, char *ret) {
    _cleanup_buffer_ Buffer text = {0};
    bool is_valid = file_read_at(AT_FDCWD, path, 64, &text) >= 0 &&
                    strspn(buffer_string(&text), "0123456789abcdef-") == length;
    snprintf(ret, length + 1, "%s", is_valid ? text.data : "-");
}

void host_identify(Host *ret) {
    struct stat namespace = {.st_ino = FIRST_PID_NAMESPACE};
    *ret = (Host){0};
    if (gethostname(ret->name, sizeof(ret->name) - 1) < 0 || !*ret->name)
        snprintf(ret->name, sizeof(ret->name), "localhost");
    for (char *p = ret->name; *p; p++)
        if (*p == '/' || !isgraph((unsigned char)*p))
            *p = '_';
    read_id("/etc/machine-id", sizeof(ret->machine) - 1, ret->machine);
    read_id("/proc/sys/kernel/random/boot_id", sizeof(ret->boot) - 1, ret->boot);
    (void)stat("/proc/self/ns/pid", &namespace);
    ret->pid_namespace = namespace.st_ino;
}

uint64_t host_pid_namespace_of(pid_t pid) {
    char path[32];
    struct stat namespace;
    snprintf(path, sizeof(path), "/proc/%d/ns/pid", (int)pid);
    return stat(path, &namespace) < 0 ? 0 : namespace.st_ino;
}

bool host_recall(const char *state, Host *ret) {
    _cleanup_buffer_ Buffer path = {0}, text = {0};
    char number[21];
    buffer_printf(&path, "%s/" HOST_FILE, state);
    if (file_read_at(AT_FDCWD, buffer_string(&path), 4096, &text) < 0 ||
        sscanf(buffer_string(&text), "name %64[!-~] machine %32s boot %36s pid-namespace %20s",
               ret->name, ret->machine, ret->boot, number) != 4)
        return false;
    ret->pid_namespace = strtoull(number, NULL, 10);
    return true;
}

static bool has_same_names(const Host *a, const Host *b) {
    return streq(a->name, b->name) && streq(a->machine, b->machine);
}

/* It is synced, as a folder whose record a power cut has emptied would not be found again. */
static int write_record(const char *path, int flags, const Buffer *text) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    int r = fd < 0 ? -errno : fd_write_all(fd, text->data, text->size);
    return r >= 0 && fdatasync(fd) < 0 ? -errno : r;
}

/* By a rename, as a folder without a record is taken to be anybody's. */
int host_record(const char *state, const Host *host) {
    Host last;
    if (host_recall(state, &last) && has_same_names(host, &last) &&
        host_same_processes(host, &last))
        return 0;

    _cleanup_buffer_ Buffer path = {0}, draft = {0}, text = {0};
    buffer_printf(&path, "%s/" HOST_FILE, state);
    buffer_printf(&draft, "%s/" HOST_FILE ".%d", state, (int)getpid());
    buffer_printf(&text, HOST_FORMAT, host->name, host->machine, host->boot, host->pid_namespace);
    int r = buffer_status(&path) ?: buffer_status(&draft) ?: buffer_status(&text);
    if (r < 0)
        return r;
    if (write_record(draft.data, O_CREAT | O_TRUNC, &text) >= 0 &&
        rename(draft.data, path.data) == 0)
        return 0;
    unlink(draft.data);

    /* Most full disks still let the old record be overwritten; readers ignore what is left of its
     * end. Failing that it must go, or it would lock this host's next daemon out. */
    r = write_record(path.data, 0, &text);
    if (r < 0 && host_recall(state, &last) && !host_same_processes(host, &last))
        unlink(path.data);
    return r;
}

pid_t host_lock_holder(const char *folder, const char *name) {
    _cleanup_buffer_ Buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    _cleanup_close_ int fd = open(buffer_string(&path), O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
        return -ESRCH;
    /* The kernel gives 0 or less for a process of another pid namespace or another machine. */
    return MAX(lock.l_pid, 0);
}

/* Whether only one kernel at a time can have it mounted. */
static bool is_on_local_disk(const char *folder) {
    static const uint32_t local[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,    F2FS_SUPER_MAGIC,     ZFS_MAGIC,
        BCACHEFS_MAGIC,   TMPFS_MAGIC,     ECRYPTFS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
    struct statfs disk = {0};
    (void)statfs(folder, &disk);
    for (size_t i = 0; i < ELEMENTSOF(local); i++)
        if ((uint32_t)disk.f_type == local[i])
            return true;
    return false;
}

static bool is_container(const Host *host) {
    return host->pid_namespace != FIRST_PID_NAMESPACE;
}

/* Containers from one image have the same names if they share the machine's network. */
static bool is_other_container(const Host *self, const Host *last) {
    return is_container(self) && is_container(last) && host_same_kernel(self, last) &&
           !host_same_processes(self, last);
}

/* On a network disk, a folder that is not locked may be that of a machine which is switched off, or
 * whose locks do not reach this one. */
static Claim claim_to(const char *folder, const Host *self) {
    /* A daemon records its host before it locks, so they are read in the other order. */
    bool is_in_use =
        host_file_is_locked(folder, "lock") || host_file_is_locked(folder, "keeper.lock");
    Host last;
    if (!host_recall(folder, &last))
        return CLAIM_NONE;
    /* The number of an ended container's pid namespace goes to the next one that starts. */
    if (host_same_processes(self, &last) &&
        (is_in_use || has_same_names(self, &last) || !is_container(self)))
        return CLAIM_SAME_PROCESSES;
    if (has_same_names(self, &last))
        return is_in_use && is_other_container(self, &last) ? CLAIM_NONE : CLAIM_SAME_NAMES;
    if (is_in_use)
        return CLAIM_NONE;

    if (is_container(self) != is_container(&last))
        return CLAIM_NONE;
    if (is_container(self) && streq(self->name, last.name))
        return CLAIM_INHERITED_BY_NAME;
    bool may_be_same = is_container(self) || streq(self->machine, last.machine);
    return may_be_same && (host_same_kernel(self, &last) || is_on_local_disk(folder))
               ? CLAIM_INHERITED
               : CLAIM_NONE;
}

/* Finds the folder with the best claim, and of equal ones that which changed last. */
static bool find_claimed(const char *parent, const Host *self, char ret[NAME_MAX + 1]) {
    _cleanup_(closedirp) DIR *folders = opendir(parent);
    Claim best = CLAIM_NONE;
    time_t latest = 0;
    for (const struct dirent *entry; folders && (entry = readdir(folders));) {
        _cleanup_buffer_ Buffer folder = {0};
        struct stat status;
        buffer_printf(&folder, "%s/%s", parent, entry->d_name);
        if (entry->d_name[0] == '.' || stat(buffer_string(&folder), &status) < 0)
            continue;
        Claim claim = claim_to(folder.data, self);
        if (claim < best || (claim == best && status.st_mtime <= latest))
            continue;
        best = claim;
        latest = status.st_mtime;
        snprintf(ret, NAME_MAX + 1, "%s", entry->d_name);
    }
    return best != CLAIM_NONE;
}

void host_append_state_folder(Buffer *path) {
    _cleanup_buffer_ Buffer usual = {0};
    Host self, last;
    host_identify(&self);
    const char *name = streq(self.machine, "-") ? self.name : self.machine;
    buffer_printf(&usual, "%s/%s", buffer_string(path), name);

    /* The first release recorded no host. */
    bool is_own = host_recall(buffer_string(&usual), &last)
                      ? has_same_names(&self, &last) &&
                            (!is_container(&self) || host_same_processes(&self, &last))
                      : access(buffer_string(&usual), F_OK) == 0;
    if (is_own) {
        buffer_printf(path, "/%s", name);
        return;
    }

    char claimed[NAME_MAX + 1];
    if (find_claimed(buffer_string(path), &self, claimed)) {
        buffer_printf(path, "/%s", claimed);
        return;
    }
    buffer_printf(path, "/%s", name);
    /* Any of these names may be that of a folder which another host has, or has inherited. */
    const size_t size = path->size;
    for (unsigned n = 1; !path->failed && host_recall(buffer_string(path), &last); n++) {
        buffer_truncate(path, size);
        buffer_printf(path, "-%s", self.name);
        if (n > 1)
            buffer_printf(path, "-%u", n);
    }
}
