/* The processes that a task's main process left behind. Whoever kills them, the daemon or the
 * keeper, saves their names in a note on the tree. The daemon reads that for the task's
 * record. */
#pragma once

#include "base/buffer.h"
#include "proctrack/tree.h"

/* Saves the names, except the keeper's own, and kills the tree. */
int tree_kill_leftovers(Tree tree);
/* Appends the saved names as a string list: the first few, each once. */
void tree_killed_leftovers(Tree tree, Buffer *names);
