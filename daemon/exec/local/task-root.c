#include "daemon/exec/local/task-root.h"

#include <xxhash.h>

#include "base/alloc.h"
#include "base/file.h"

TaskRoot *task_root_new(const TaskRootOps *ops, const ProctrackOps *proctrack) {
    TaskRoot *root = xnew(TaskRoot);
    *root = (TaskRoot){.ops = ops, .proctrack = {proctrack, .fd = -1}};
    return root;
}

void task_root_free(TaskRoot *root) {
    if (!root)
        return;
    proctrack_clear(&root->proctrack);
    free(root->root_folder);
    free(root->tasks_folder);
    free(root->no_cgroups);
    free(root);
}

int task_root_label(const TaskRoot *root, const Location *location) {
    char kind = (char)('0' + location->kind);
    return tree_note(task_root_trees(root), LOCATION_KIND_ATTRIBUTE, &kind, 1);
}

int task_root_identify(uint64_t folder_id, uint64_t *ret) {
    _cleanup_buffer_ Buffer boot = {0};
    int r = file_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot);
    if (r >= 0)
        *ret = XXH64(boot.data, boot.size, folder_id);
    return r;
}
