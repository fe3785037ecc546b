#include "proctrack/leftovers.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "protocol/keeper.h"

#define ATTRIBUTE "user.cgsched.killed"
#define MOST_NAMES 8
#define NAME_SIZE 16       /* the kernel's, with the NUL */
#define MOST_PROCESSES 256 /* examined, so that a huge tree does not delay its kill */

typedef struct Note {
    char names[MOST_NAMES][NAME_SIZE];
} Note;

typedef struct Collector {
    Note note;
    size_t n_names, n_processes;
} Collector;

static int add_name(pid_t pid, void *userdata) {
    Collector *collector = userdata;
    if (collector->n_names == MOST_NAMES || collector->n_processes++ == MOST_PROCESSES)
        return -E2BIG;

    char path[32];
    _cleanup_buffer_ Buffer name = {0};
    snprintf(path, sizeof(path), "/proc/%d/comm", (int)pid);
    if (file_read_at(AT_FDCWD, path, NAME_SIZE, &name) < 0 || name.size == 0)
        return 0;
    buffer_truncate(&name, name.size - 1);

    bool is_new = !streq(name.data, KEEPER_PROGRAM);
    for (size_t i = 0; i < collector->n_names; i++)
        is_new &= !streq(collector->note.names[i], name.data);
    if (is_new)
        snprintf(collector->note.names[collector->n_names++], NAME_SIZE, "%s",
                 *name.data ? name.data : "?");
    return 0;
}

int tree_kill_leftovers(Tree tree) {
    Collector collector = {0};
    (void)tree_each_process(tree, add_name, &collector);
    if (collector.n_names > 0)
        (void)tree_note(tree, ATTRIBUTE, &collector.note, sizeof(collector.note));
    return tree_kill(tree);
}

void tree_killed_leftovers(Tree tree, Buffer *names) {
    Note note;
    if (tree_recall(tree, ATTRIBUTE, &note, sizeof(note)) < 0)
        return;
    for (size_t i = 0; i < MOST_NAMES && *note.names[i]; i++) {
        buffer_append(names, note.names[i], strnlen(note.names[i], NAME_SIZE));
        buffer_putc(names, '\0');
    }
}
