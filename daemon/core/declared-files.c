#include "daemon/core/declared-files.h"

#include <search.h>

#include "base/path.h"
#include "daemon/core/expansion.h"

/* Of a larger sweep only the first rows are compared, which finds a forgotten placeholder. */
#define MOST_BYTES_COMPARED (1 << 20)

void row_expand_paths(const Sweep *sweep, uint64_t row, const Spec *spec, StringList patterns,
                      Buffer *paths) {
    _cleanup_buffer_ Buffer cwd = {0}, filled = {0};
    row_expand_file(sweep, row, spec, "cwd", &cwd);
    sweep_expand_words(sweep, row, patterns, &filled);
    STRING_LIST_FOREACH (path, string_list_of(&filled)) {
        _cleanup_free_ char *absolute = path_absolute(buffer_string(&cwd), path);
        string_list_add(paths, absolute);
    }
    if (cwd.failed || filled.failed || paths->failed)
        out_of_memory();
}

typedef struct Output {
    uint64_t row;
    char path[];
} Output;

static int compare_outputs(const void *a, const void *b) {
    return strcmp(((const Output *)a)->path, ((const Output *)b)->path);
}

/* Returns the first row that writes the path. */
static uint64_t note_output(void **outputs, const char *path, uint64_t row) {
    Output *output = xcalloc(1, sizeof(Output) + strlen(path) + 1);
    output->row = row;
    memcpy(output->path, path, strlen(path));
    Output **found = tsearch(output, outputs, compare_outputs);
    if (!found)
        out_of_memory();
    if (*found != output)
        free(output);
    return (*found)->row;
}

static void free_outputsp(void **outputs) {
    tdestroy(*outputs, free);
}

static int check_rows_differ(const Sweep *sweep, const Spec *spec, Error *error) {
    _cleanup_(free_outputsp) void *outputs = NULL;
    for (uint64_t row = 0, size = 0; row < sweep->n_rows && size < MOST_BYTES_COMPARED; row++) {
        _cleanup_buffer_ Buffer paths = {0};
        row_expand_paths(sweep, row, spec, spec->writes, &paths);
        size += MAX(paths.size, spec->writes.size);
        STRING_LIST_FOREACH (path, string_list_of(&paths)) {
            uint64_t first = note_output(&outputs, path, row);
            if (first != row)
                return error_set(error, ERROR_INVALID,
                                 "rows %" PRIu64 " and %" PRIu64 " of the sweep both write %.800s\n"
                                 "give --writes a placeholder for each value that differs",
                                 first + 1, row + 1, path);
        }
    }
    return 0;
}

/* With --batch, a pattern gives a path for each value. No row has more values than the first. */
static size_t count_paths(const Sweep *sweep, StringList patterns) {
    _cleanup_buffer_ Buffer filled = {0};
    sweep_expand_words(sweep, 0, patterns, &filled);
    must(buffer_status(&filled));
    return MAX(string_list_count(patterns), string_list_count(string_list_of(&filled)));
}

/* Each path is made absolute from the task's folder, so that counts once for each. */
static int check_paths(const Sweep *sweep, const Spec *spec, const char *key, Error *error) {
    StringList paths = dict_get_list(&spec->options, key);
    size_t n = count_paths(sweep, paths);
    uint64_t cwd_size = strlen(spec->cwd ?: "") +
                        expansion_most_added(sweep, &spec->options, (const char *[]){"cwd", NULL});
    if (n > LIMIT_DECLARED_PATHS || n * cwd_size > LIMIT_FILLED_BYTES)
        return error_set(error, ERROR_LIMIT,
                         "%s: %zu paths are too many: the limit is %d, and %s in all\n"
                         "declare the folder that holds them%s",
                         key, n, LIMIT_DECLARED_PATHS, format_size(LIMIT_FILLED_BYTES).text,
                         sweep->batch > 1 ? ", or use a smaller --batch" : "");
    STRING_LIST_FOREACH (path, paths)
        if (!*path)
            return error_set(error, ERROR_INVALID, "%s: a path is empty", key);
    return 0;
}

int declared_files_check(const Sweep *sweep, const Spec *spec, Error *error) {
    if (!spec_declares_files(spec))
        return 0;
    if (spec->replicas > 0 || !executor_traits[spec->need.executor_kind].runs_command)
        return error_set(error, ERROR_INVALID,
                         "--reads and --writes are not for an actor, its workers or its calls");
    if (spec->foreground)
        return error_set(error, ERROR_INVALID,
                         "a task in the foreground cannot have --reads or --writes, as its streams "
                         "cannot be compared\nuse submit");
    return check_paths(sweep, spec, "reads", error)
               ?: check_paths(sweep, spec, "writes", error)
               ?: spec->writes.size > 0 ? check_rows_differ(sweep, spec, error)
                                        : 0;
}
