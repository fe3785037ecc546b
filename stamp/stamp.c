#include "stamp/stamp.h"

#include "base/file.h"
#include "protocol/stamp.h"
#include "stamp/environment.h"
#include "stamp/files.h"
#include "stamp/fingerprint.h"
#include "stamp/programs.h"
#include "stamp/result.h"
#include "stamp/state-file.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

typedef struct Run {
    const Dict *request;
    const char *folder; /* of the stamps */
    const char *cwd;
    StringSet reads, writes;
    int fd; /* of the stamp, which is locked */
    Dict stamp;
    TaskFiles inputs, outputs;
} Run;

static void run_clear(Run *run) {
    safe_close(run->fd);
    dict_clear(&run->stamp);
    string_set_clear(&run->reads);
    string_set_clear(&run->writes);
    files_clear(&run->inputs);
    files_clear(&run->outputs);
}

static int stamp_error(const Run *run, int r, Error *error) {
    return r < 0 ? error_set_errno(error, r, "cannot keep its stamp in %s", run->folder) : 0;
}

/* The file of --output may be the task's real product, so it must not go missing unnoticed. */
static void add_stdout_file(Run *run) {
    StringList path = dict_get_list(run->request, "stdout");
    struct stat status;
    if (path.size > 0 && stat(path.data, &status) == 0 && S_ISREG(status.st_mode))
        files_add(&run->outputs, path, &run->writes, "output", run->cwd);
}

/* A path that is both read and written is an output alone: the command edits it in place. */
static int run_open(Run *run, const Dict *request, Error *error) {
    *run = (Run){.request = request,
                 .folder = dict_get_string(request, "stamps"),
                 .cwd = dict_get_string(request, "cwd"),
                 .reads = string_set_of(dict_get_list(request, "reads")),
                 .writes = string_set_of(dict_get_list(request, "writes"))};
    files_add(&run->inputs, dict_get_list(request, "reads"), &run->writes, "input", run->cwd);
    files_add(&run->outputs, dict_get_list(request, "writes"), &(StringSet){0}, "output", run->cwd);
    add_stdout_file(run);

    StringList key = dict_get_list(request, "key");
    run->fd = state_file_open(run->folder, "tasks", key.data, key.size);
    return stamp_error(run, run->fd < 0 ? run->fd : state_file_read(run->fd, &run->stamp), error);
}

static bool is_in_output(const Run *run, const char *path) {
    _cleanup_free_ char *folder = xstrdup(path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (string_set_has(&run->writes, folder))
            return true;
    }
    return false;
}

/* A program that the command itself makes is compared as an output. */
static void add_programs(Run *run, StringList programs) {
    _cleanup_buffer_ Buffer undeclared = {0};
    STRING_LIST_FOREACH (path, programs)
        if (!string_set_has(&run->reads, path) && !is_in_output(run, path))
            string_list_add(&undeclared, path);
    must(buffer_status(&undeclared));
    files_add(&run->inputs, string_list_of(&undeclared), &run->writes, "program", run->cwd);
}

static bool stamp_is_of_this_attempt(const Run *run) {
    return streq_or_null(dict_get_string(&run->stamp, "attempt"),
                         dict_get_string(run->request, "attempt"));
}

static void replace_string(Dict *dict, const char *key, const char *value) {
    dict_remove(dict, key);
    dict_add_string(dict, key, value);
}

static const char *search_path(const Dict *request) {
    const char *path = DEFAULT_PATH;
    STRING_LIST_FOREACH (variable, dict_get_list(request, "environ"))
        path = startswith(variable, "PATH=") ?: path;
    STRING_LIST_FOREACH (variable, dict_get_list(request, "env"))
        path = startswith(variable, "PATH=") ?: path;
    return path;
}

/* Adds all that the run depends on. */
static int fingerprint_causes(Run *run, Buffer *fingerprint, Error *error) {
    const Dict settings = dict_get_dict(run->request, "settings");
    DICT_FOREACH (entry, &settings)
        fingerprint_add(fingerprint, entry.key, digest_of(entry.value, entry.size));
    _cleanup_free_ char *real_cwd = getcwd(NULL, 0);
    if (!real_cwd)
        return error_set_errno(error, errno, "cannot find its folder '%s'", run->cwd);
    fingerprint_add(fingerprint, "its folder", digest_of(real_cwd, strlen(real_cwd)));
    environment_fingerprint(dict_get_list(run->request, "environ"),
                            dict_get_list(run->request, "env"), fingerprint);

    int r = files_scan(&run->inputs, &run->writes, false, error);
    if (r >= 0)
        r = files_add_contents(&run->inputs, run->folder, fingerprint, error);
    if (r < 0)
        error_prefix(error, "cannot read its input ");
    return r;
}

/* Appends why the stamp cannot spare this run, whatever the files are like. */
static void find_obstacle(const Run *run, Buffer *reasons) {
    const Dict *stamp = &run->stamp;
    uint64_t task = dict_get_uint(stamp, "task", 0);
    if (dict_get_bool(run->request, "force"))
        buffer_puts(reasons, "a later attempt always runs");
    else if (task == 0)
        buffer_puts(reasons, "it has no earlier success");
    else if (dict_has(stamp, "doubt"))
        buffer_printf(reasons, "its last run, task %" PRIu64 ", does not count: %s", task,
                      dict_get_string(stamp, "doubt"));
    else if (!dict_has(stamp, "effects"))
        buffer_printf(reasons, "its last run, task %" PRIu64 ", did not succeed", task);
    if (reasons->size > 0)
        buffer_putc(reasons, '\0');
}

/* A row's position in its sweep counts only if the code asks for it. Otherwise one more file in a
 * list would outdate the work on all that follow it. */
static bool index_has_changed(const Run *run, StringList programs) {
    if (streq_or_null(dict_get_string(&run->stamp, "index"),
                      dict_get_string(run->request, "index")))
        return false;
    _cleanup_string_set_ StringSet set = string_set_of(programs);
    return programs_mention(&set, STAMP_INDEX_VARIABLE);
}

/* Appends the reasons to run. If there are none, the result has been restored. */
static void find_reasons(Run *run, StringList programs, StringList causes, Buffer *reasons) {
    _cleanup_buffer_ Buffer effects = {0};
    Error error;
    find_obstacle(run, reasons);
    if (reasons->size == 0)
        fingerprint_compare(dict_get_list(&run->stamp, "causes"), causes, reasons);
    if (reasons->size == 0 && index_has_changed(run, programs))
        string_list_add(reasons, "its $" STAMP_INDEX_VARIABLE " changed");
    if (reasons->size > 0)
        return;

    if (files_add_contents(&run->outputs, run->folder, &effects, &error) < 0)
        buffer_printf(reasons, "cannot read its output %s%c", error.message, '\0');
    else
        fingerprint_compare(dict_get_list(&run->stamp, "effects"), string_list_of(&effects),
                            reasons);
    if (reasons->size == 0 &&
        result_restore(&run->stamp, "result", dict_get_string(run->request, "draft")) < 0)
        string_list_add(reasons, "its last result could not be restored");
    const char *log = dict_get_string(run->request, "log");
    if (reasons->size == 0 && log && result_restore(&run->stamp, "log", log) < 0)
        string_list_add(reasons, "what it printed last time could not be restored");
}

static int make_output_folders(const Run *run, Error *error) {
    mode_t own_mask = umask((mode_t)dict_get_uint(run->request, "umask", 022));
    int r = 0;
    STRING_LIST_FOREACH (path, dict_get_list(run->request, "writes"))
        if (r >= 0 && (r = make_folders_above(path, 0777)) < 0)
            r = error_set_errno(error, r, "cannot make the folder of its output %s", path);
    umask(own_mask);
    return r;
}

/* Replaces the stamp by one that says how things stood before the command. */
static int begin_run(Run *run, const Buffer *programs, const Buffer *causes, const Buffer *reasons,
                     Error *error) {
    _cleanup_buffer_ Buffer inputs = {0}, outputs = {0};
    _cleanup_dict_ Dict stamp = {0};
    files_add_metadata(&run->inputs, &inputs);
    files_add_metadata(&run->outputs, &outputs);
    dict_add_uint(&stamp, "task", dict_get_uint(run->request, "task", 0));
    dict_add_string(&stamp, "attempt", dict_get_string(run->request, "attempt"));
    dict_add_string(&stamp, "index", dict_get_string(run->request, "index"));
    dict_add_list(&stamp, "reasons", string_list_of(reasons));
    dict_add_list(&stamp, "programs", string_list_of(programs));
    dict_add_list(&stamp, "causes", string_list_of(causes));
    dict_add_list(&stamp, "inputs_before", string_list_of(&inputs));
    dict_add_list(&stamp, "outputs_before", string_list_of(&outputs));

    /* A power cut must not bring an earlier success back. */
    int r = state_file_write(run->fd, &stamp);
    if (r >= 0 && dict_has(&run->stamp, "effects") && fdatasync(run->fd) < 0)
        r = -errno;
    return stamp_error(run, r, error) ?: make_output_folders(run, error);
}

static void note_restored_files(Run *run) {
    bool has_moved = result_moved(&run->stamp, "result", dict_get_string(run->request, "result"));
    const char *log = dict_get_string(run->request, "log");
    has_moved |= log && result_moved(&run->stamp, "log", log);
    if (has_moved)
        (void)state_file_write(run->fd, &run->stamp); /* at worst, the next task runs */
}

int stamp_check(const Dict *request, Dict *reply, Error *error) {
    _cleanup_(run_clear) Run run;
    _cleanup_buffer_ Buffer programs = {0}, causes = {0}, reasons = {0};
    int r = run_open(&run, request, error);
    if (r < 0)
        return r;

    programs_find(dict_get_list(request, "argv"), search_path(request), run.cwd, &programs);
    add_programs(&run, string_list_of(&programs));
    if ((r = fingerprint_causes(&run, &causes, error)) < 0)
        return r;
    if ((r = files_scan(&run.outputs, &(StringSet){0}, true, error)) < 0) {
        error_prefix(error, "cannot check its output ");
        return r;
    }

    /* An attempt is checked again if its start had to be repeated. */
    StringList earlier = dict_get_list(&run.stamp, "reasons");
    if (stamp_is_of_this_attempt(&run) && earlier.size > 0)
        buffer_append(&reasons, earlier.data, earlier.size);
    else
        find_reasons(&run, string_list_of(&programs), string_list_of(&causes), &reasons);
    must(buffer_status(&reasons));
    if (reasons.size == 0) {
        dict_add_uint(reply, "up_to_date", dict_get_uint(&run.stamp, "task", 0));
        note_restored_files(&run);
        return 0;
    }

    (void)unlink(dict_get_string(request, "draft"));
    (void)unlink(dict_get_string(request, "log") ?: "");
    dict_add_list(reply, "changed", string_list_of(&reasons));
    return begin_run(&run, &programs, &causes, &reasons, error);
}

/* A file that is left from before is no proof that the command made it, unless the command edits it
 * in place and so may have found nothing to change. */
static int check_outputs(Run *run, Error *error) {
    _cleanup_string_set_ StringSet before =
        string_set_of(dict_get_list(&run->stamp, "outputs_before"));
    int r = files_scan(&run->outputs, &(StringSet){0}, true, error);
    if (r < 0) {
        error_prefix(error, "cannot check its output ");
        return r;
    }
    for (size_t i = 0; i < run->outputs.n; i++) {
        const TaskFile *file = &run->outputs.items[i];
        if (!string_set_has(&run->writes, file->path))
            continue;
        if (file->tree.entries.n == 0)
            return error_set(error, ERROR_FAILED, "did not make %s", file->label);
        if (stamp_is_of_this_attempt(run) && !string_set_has(&run->reads, file->path) &&
            fingerprint_has(&before, file->label, tree_metadata(&file->tree)))
            return error_set(error, ERROR_FAILED,
                             "did not write %s, which is left from before\n"
                             "if the old one is right, have the command touch it",
                             file->label);
    }
    return 0;
}

/* The command may have seen any state that an input went through, even if it is now as before. */
static int check_inputs(Run *run, Error *doubt) {
    _cleanup_string_set_ StringSet before =
        string_set_of(dict_get_list(&run->stamp, "inputs_before"));
    add_programs(run, dict_get_list(&run->stamp, "programs"));
    int r = files_scan(&run->inputs, &run->writes, true, doubt);
    for (size_t i = 0; r >= 0 && i < run->inputs.n; i++) {
        const TaskFile *file = &run->inputs.items[i];
        if (!fingerprint_has(&before, file->label, tree_metadata(&file->tree)))
            r = error_set(doubt, ERROR_FAILED, "%s changed while it ran", file->label);
    }
    return r;
}

/* While no daemon ran, someone may have edited an output that had yet to be recorded. */
static int check_outputs_are_its_own(const Run *run, Error *doubt) {
    usec_t ended_at = dict_get_uint(run->request, "ended_at", 0);
    for (size_t i = 0; ended_at > 0 && i < run->outputs.n; i++) {
        const TaskFile *file = &run->outputs.items[i];
        for (size_t k = 0; k < file->tree.entries.n; k++)
            if (file->tree.entries.items[k].ctime > ended_at)
                return error_set(doubt, ERROR_FAILED, "%s may have changed after it ended",
                                 file->label);
    }
    return 0;
}

/* Fails if the run, although it succeeded, cannot stand in for a later one. */
static int describe_success(Run *run, Dict *success, Error *doubt) {
    _cleanup_buffer_ Buffer effects = {0};
    const char *known_doubt = dict_get_string(run->request, "doubt");
    const char *result = dict_get_string(run->request, "result");
    const char *log = dict_get_string(run->request, "log");
    if (known_doubt)
        return error_set(doubt, ERROR_FAILED, "%s", known_doubt);
    int r;
    if ((r = check_inputs(run, doubt)) < 0 || (r = check_outputs_are_its_own(run, doubt)) < 0 ||
        (r = files_add_contents(&run->outputs, run->folder, &effects, doubt)) < 0)
        return r;
    if (result && (r = result_remember(success, "result", result)) < 0)
        return error_set_errno(doubt, r, "cannot read its result");
    if (log && (r = result_remember(success, "log", log)) < 0)
        return error_set_errno(doubt, r, "cannot read its log");
    dict_add_list(success, "effects", string_list_of(&effects));
    return 0;
}

int stamp_record(const Dict *request, Dict *reply, Error *error) {
    _cleanup_(run_clear) Run run;
    int r = run_open(&run, request, error);
    if (r < 0 || (r = check_outputs(&run, error)) < 0)
        return r;

    if (!stamp_is_of_this_attempt(&run)) {
        dict_add_text(reply, "doubt", "its stamp was removed or replaced while it ran");
        return 0;
    }

    /* After a crash of the daemon, the attempt may be on record already. */
    _cleanup_dict_ Dict ending = {0};
    Error doubt;
    if (!dict_has(&run.stamp, "effects") && describe_success(&run, &ending, &doubt) < 0)
        replace_string(&run.stamp, "doubt", doubt.message);
    else
        dict_update(&run.stamp, &ending);
    dict_add_text(reply, "doubt",
                  stamp_error(&run, state_file_write(run.fd, &run.stamp), &doubt) < 0
                      ? doubt.message
                      : dict_get_string(&run.stamp, "doubt"));
    return 0;
}
