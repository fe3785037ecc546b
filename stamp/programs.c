#include "stamp/programs.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* What ends a word in a shell line, so that scripts are found in one too. */
#define SEPARATORS " \t\n;&|()<>'\"`="
/* Those after which a word is no longer an argument of the same command. */
#define ARGUMENT_ENDS "\n;&|()>`"
#define LARGEST_SEARCHED ((size_t)4 << 20)

/* What the words so far make of the next one that is no option. */
typedef enum Expected {
    EXPECT_ANYTHING,
    EXPECT_SCRIPT, /* as after `python3 -u` */
    EXPECT_MODULE, /* as after `python3 -m` */
} Expected;

typedef struct Search {
    const char *search_path, *cwd;
    Buffer *paths;
    Expected expected;
} Search;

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
    static const char *const suffixes[] = {".py",  ".sh",  ".bash",  ".zsh", ".R",   ".r",   ".jl",
                                           ".pl",  ".rb",  ".js",    ".mjs", ".m",   ".lua", ".awk",
                                           ".sed", ".tcl", ".php",   ".jar", ".sql", ".do",  ".sas",
                                           ".gp",  ".smk", ".ipynb", ".Rmd", ".qmd", NULL};
    const char *suffix = strrchr(basename(word), '.');
    if (suffix && text_index(suffixes, suffix) >= 0)
        return true;
    /* Some file systems mark every file as executable, so data must not pass for a program. */
    return strchr(word, '/') && is_file(word, X_OK) && (!suffix || begins_as_program(word));
}

static bool is_interpreter(const char *word) {
    static const char *const patterns[] = {"@(|ba|da|k|z)sh",
                                           "@(python|pypy|perl|ruby|lua)*([0-9.])",
                                           "@(Rscript|julia|node|?(g|m)awk|source)"};
    for (size_t i = 0; i < ELEMENTSOF(patterns); i++)
        if (fnmatch(patterns[i], basename(word), FNM_EXTMATCH) == 0)
            return true;
    return streq(word, ".");
}

static Expected expected_after(const char *word, Expected before) {
    if (*word != '-')
        return is_interpreter(word) ? EXPECT_SCRIPT : EXPECT_ANYTHING;
    if (before == EXPECT_ANYTHING || streq(word, "-c"))
        return EXPECT_ANYTHING;
    return word[1] != '-' && word[strlen(word) - 1] == 'm' ? EXPECT_MODULE : before;
}

/* Python looks for the module of -m in the current folder first. */
static void add_module(const Search *search, const char *name) {
    _cleanup_free_ char *stem = xstrdup(name);
    for (char *dot = stem; (dot = strchr(dot, '.'));)
        *dot = '/';
    _cleanup_free_ char *file = xasprintf("%s.py", stem);
    _cleanup_free_ char *package = xasprintf("%s/__main__.py", stem);
    add_if_readable(file, search->cwd, search->paths);
    add_if_readable(package, search->cwd, search->paths);
}

static void add_if_script(const Search *search, const char *word) {
    if (search->expected != EXPECT_ANYTHING || is_code(word))
        add_if_readable(word, search->cwd, search->paths);
}

/* Any word may be run, by a shell or by a wrapper such as mpirun. One that only happens to be a
 * program's name costs a needless run when that program is updated. */
static void add_word(Search *search, const char *word) {
    if (!*word)
        return;
    add_if_script(search, word);
    if (search->expected == EXPECT_MODULE)
        add_module(search, word);
    if (*word != '-' && !strchr(word, '/'))
        add_from_search_path(word, search->search_path, search->cwd, search->paths);
    search->expected = expected_after(word, search->expected);
}

/* The text up to the next quote of the same kind may be a path with a space in it. */
static void add_quoted(const Search *search, const char *quote) {
    const char *start = quote + 1, *end = strchr(start, *quote);
    if (!end || end == start + strcspn(start, SEPARATORS))
        return;
    _cleanup_free_ char *text = xasprintf("%.*s", (int)(end - start), start);
    add_if_script(search, text);
}

static void add_shell_words(Search *search, const char *line) {
    for (const char *p = line;; p++) {
        size_t size = strcspn(p, SEPARATORS);
        _cleanup_free_ char *word = xasprintf("%.*s", (int)size, p);
        add_word(search, word);
        p += size;
        if (!*p)
            return;
        if (*p == '"' || *p == '\'')
            add_quoted(search, p);
        else if (strchr(ARGUMENT_ENDS, *p))
            search->expected = EXPECT_ANYTHING;
    }
}

void programs_find(StringList argv, const char *search_path, const char *cwd, Buffer *paths) {
    Search search = {.search_path = search_path, .cwd = cwd, .paths = paths};
    if (argv.size > 0 && strchr(argv.data, '/'))
        add_if_readable(argv.data, cwd, paths);

    STRING_LIST_FOREACH (argument, argv) {
        add_word(&search, argument);
        if (strpbrk(argument, SEPARATORS))
            add_shell_words(&search, argument);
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
