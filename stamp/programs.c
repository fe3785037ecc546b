#include "stamp/programs.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* What ends a word in a shell line, so that scripts are found in one too. */
#define SEPARATORS " \t\n;&|()<>'\"`="
#define LARGEST_SEARCHED ((size_t)4 << 20)

static bool is_file(const char *path, int access_mode) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, access_mode) == 0;
}

static void add_if_readable(const char *path, const char *cwd, Buffer *paths) {
    _cleanup_free_ char *absolute = path_absolute(cwd, path);
    if (is_file(absolute, R_OK))
        string_list_add(paths, absolute);
}

static void add_from_search_path(const char *program, const char *search_path, const char *cwd,
                                 Buffer *paths) {
    _cleanup_free_ char *copy = xstrdup(search_path);
    char *rest = copy;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        _cleanup_free_ char *path = xasprintf("%s/%s", *folder ? folder : ".", program);
        if (is_file(path, X_OK)) {
            add_if_readable(path, cwd, paths);
            return;
        }
    }
}

static bool begins_as_program(const char *path) {
    char start[4];
    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
           (memcmp(start, "#!", 2) == 0 || memcmp(start, ELFMAG, SELFMAG) == 0);
}

/* Whether a word, as a path from the task's folder, names code. */
static bool is_code(const char *word) {
    static const char *const suffixes[] = {".py", ".sh", ".bash", ".R",   ".r",   ".jl",  ".pl",
                                           ".rb", ".js", ".m",    ".lua", ".awk", ".sed", NULL};
    const char *suffix = strrchr(basename(word), '.');
    if (suffix && text_index(suffixes, suffix) >= 0)
        return true;
    /* Some file systems mark every file as executable, so data must not pass for a program. */
    return strchr(word, '/') && is_file(word, X_OK) && (!suffix || begins_as_program(word));
}

/* Any word may be run, by a shell or by a wrapper such as mpirun. One that only happens to be a
 * program's name costs a needless run when that program is updated. */
static void add_word(const char *word, const char *search_path, const char *cwd, Buffer *paths) {
    if (is_code(word))
        add_if_readable(word, cwd, paths);
    if (*word && *word != '-' && !strchr(word, '/'))
        add_from_search_path(word, search_path, cwd, paths);
}

void programs_find(StringList argv, const char *search_path, const char *cwd, Buffer *paths) {
    if (argv.size > 0 && strchr(argv.data, '/'))
        add_if_readable(argv.data, cwd, paths);

    STRING_LIST_FOREACH (argument, argv) {
        _cleanup_free_ char *copy = xstrdup(argument);
        char *rest = strpbrk(copy, SEPARATORS) ? copy : NULL;
        add_word(argument, search_path, cwd, paths);
        for (const char *word; (word = strsep(&rest, SEPARATORS));)
            add_word(word, search_path, cwd, paths);
    }
    must(buffer_status(paths));
}

bool programs_mention(const StringSet *programs, const char *text) {
    for (size_t i = 0; i < programs->n; i++) {
        _cleanup_buffer_ Buffer bytes = {0};
        if (file_read_at(AT_FDCWD, programs->items[i], LARGEST_SEARCHED, &bytes) >= 0 &&
            memmem(buffer_string(&bytes), bytes.size, text, strlen(text)))
            return true;
    }
    return false;
}
