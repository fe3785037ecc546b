/* Removes a folder that a task has filled, as `rm -rf --one-file-system` would. */
#pragma once

/* Removes a file, or a folder with all that is in it: at any depth, and whatever the modes of its
 * folders. It follows no link, and leaves alone what is mounted inside. */
int remove_tree_at(int folder_fd, const char *name);
