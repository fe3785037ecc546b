#include "cli/args/advice.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/file-identity.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/args/bashisms.h"
#include "cli/output/message.h"
#include "protocol/options.h"

#define SCRIPT_HEAD 16384 /* the bytes of a script that are looked at */
#define LINES_LOOKED_AT 200

/* Where and how the task will run, as far as the client can tell. */
typedef struct TaskContext {
    int folder_fd;
    const char *path; /* $PATH */
    bool is_sweep;    /* if so, a word may be a placeholder */
    bool on_slurm;
} TaskContext;

static bool any_given(const Invocation *invocation, const char *const *keys) {
    for (; *keys; keys++)
        if (flag_given(invocation, *keys) || cgsched_options_has(invocation->request, *keys))
            return true;
    return false;
}

static bool goes_to_slurm(const Invocation *invocation) {
    for (const Option *option = NULL; (option = option_next(option, OPTIONS_SLURM));)
        if (cgsched_options_has(invocation->request, option->key))
            return true;
    return streq(flag_value(invocation, "on") ?: "", "slurm");
}

static const char *variable_value(const Invocation *invocation, const char *name) {
    for (size_t i = invocation->flags.n; i-- > 0;) {
        const GivenFlag *given = &invocation->flags.items[i];
        const char *rest = streq(given->flag->name, "env") ? startswith(given->value, name) : NULL;
        if (rest && *rest == '=')
            return rest + 1;
    }
    return getenv(name);
}

static bool is_program(int folder_fd, const char *path) {
    struct stat status;
    return faccessat(folder_fd, path, X_OK, 0) == 0 && fstatat(folder_fd, path, &status, 0) == 0 &&
           S_ISREG(status.st_mode);
}

/* Returns the file that would run, or NULL. */
static char *find_program(const TaskContext *where, const char *program) {
    if (strchr(program, '/'))
        return is_program(where->folder_fd, program) ? xstrdup(program) : NULL;
    for (const char *folder = where->path, *end;; folder = end + 1) {
        end = strchrnul(folder, ':');
        _cleanup_free_ char *file =
            xasprintf("%.*s%s%s", (int)(end - folder), folder, end > folder ? "/" : "", program);
        if (is_program(where->folder_fd, file))
            return TAKE_PTR(file);
        if (!*end)
            return NULL;
    }
}

static void explain_missing(const TaskContext *where, const char *program) {
    static const char *const builtins[] = {".",    "cd",     "eval",   "exec", "export",
                                           "for",  "if",     "module", "set",  "source",
                                           "time", "ulimit", "while",  NULL};
    _cleanup_buffer_ Buffer quoted = {0};
    text_append_shell_word(&quoted, program);
    const char *word = quoted.data, *dot = strchr(program, '/') ? "" : "./";
    size_t name_size =
        strspn(program, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    struct stat status;
    bool is_file = fstatat(where->folder_fd, program, &status, 0) == 0 && S_ISREG(status.st_mode);

    if (is_file && is_program(where->folder_fd, program))
        message(
            "%s is not in PATH, so the task will not start\nfor the file in its folder, write ./%s",
            word, word);
    else if (is_file)
        message("%s is not executable, so the task will not start\nrun 'chmod +x' on it and write "
                "%s%s, or put its interpreter first",
                word, dot, word);
    else if (strpbrk(program, " \t\n|&;<>$*`"))
        message("%s is taken as the name of one program, so the task will not start\nto run it as "
                "a shell line, add --shell or --bash",
                word);
    else if (name_size > 0 && program[name_size] == '=')
        message(
            "%s is taken as a program, so the task will not start\nto set a variable, write -e %s",
            word, word);
    else if (is_exported_function(program) || text_index(builtins, program) >= 0)
        message("%s is known only to a shell, so the task will not start\nto run it with one, add "
                "--bash",
                word);
}

/* Reads the start of a file into `head`. Returns false if it is not a text file. */
static bool read_head(int folder_fd, const char *path, char head[static SCRIPT_HEAD]) {
    struct stat status;
    if (fstatat(folder_fd, path, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return false;
    _cleanup_close_ int fd = openat(folder_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t n = fd < 0 ? -1 : read(fd, head, SCRIPT_HEAD - 1);
    head[MAX(n, 0)] = '\0';
    return n > 0 && strlen(head) == (size_t)n;
}

static void check_directives(const Invocation *invocation, const TaskContext *where,
                             const char *name, const char *text) {
    static const char *const directives[] = {"#SBATCH", "#PBS", "#BSUB", "#$ -"};
    for (size_t i = 0; i < ELEMENTSOF(directives); i++) {
        _cleanup_free_ char *line = xasprintf("\n%s", directives[i]);
        if (!startswith(text, directives[i]) && !strstr(text, line))
            continue;
        if (streq(directives[i], "#SBATCH") && !where->on_slurm)
            message("the #SBATCH lines of %s have no effect\nto have them read: cgsched sbatch %s",
                    name, name);
        else
            message("the %.*s lines of %s have no effect\ngive their limits as options: cgsched %s "
                    "--help",
                    (int)strcspn(directives[i], " "), directives[i], name,
                    invocation->command->name);
    }
    if (!where->on_slurm && flag_given(invocation, "array") &&
        strstr(text, "SLURM_ARRAY_TASK_ID") && !variable_value(invocation, "SLURM_ARRAY_TASK_ID"))
        message("%s uses SLURM_ARRAY_TASK_ID, which is not set\nuse CGSCHED_INDEX, or add -e "
                "'SLURM_ARRAY_TASK_ID={}'",
                name);
}

/* Whether `wanted` occurs in a line of the script that is not a comment. */
static bool code_has(const char *text, const char *wanted) {
    for (const char *p = text; (p = strstr(p, wanted)); p++) {
        const char *line = memrchr(text, '\n', (size_t)(p - text)) ?: text;
        if (line[strspn(line, "\n\t ")] != '#')
            return true;
    }
    return false;
}

static void check_prompts(const Invocation *invocation, const char *name, const char *text) {
    if (streq(invocation->command->name, "run"))
        return;
    if (code_has(text, "/dev/tty") || code_has(text, "getpass("))
        message("%s seems to use the terminal, and a queued task has none\nto answer it, use "
                "'cgsched run'",
                name);
    else if (!flag_given(invocation, "stdin") &&
             (code_has(text, "read -p ") || code_has(text, "read -rp ") ||
              code_has(text, "read -r -p ")))
        message("%s seems to ask a question, and a queued task's input is empty\nto answer it, use "
                "'cgsched run' or --stdin",
                name);
}

static void check_text(const Invocation *invocation, const TaskContext *where, const char *name,
                       const char *text) {
    check_directives(invocation, where, name, text);
    check_prompts(invocation, name, text);
}

static void check_script(const Invocation *invocation, const TaskContext *where, const char *file) {
    char head[SCRIPT_HEAD];
    if (!read_head(where->folder_fd, file, head))
        return;
    check_text(invocation, where, file, head);
    if (startswith(head, "#!") && head[strcspn(head, "\n") - 1] == '\r') {
        message("%s has Windows line ends, so its interpreter will not be found\nconvert it, as "
                "with dos2unix",
                file);
        return;
    }
    _cleanup_free_ char *bashism = startswith(head, "#!") ? NULL : bashism_in(head);
    if (bashism)
        message("%s has no #! line, so sh runs it, and %s needs bash\nbegin it with #!/bin/bash",
                file, bashism);
}

static void check_words(const Invocation *invocation, const TaskContext *where,
                        char *const *words) {
    static const char *const shells[] = {"bash", "dash", "ksh", "sh", "zsh", NULL};
    const char *marker = flag_value(invocation, "replace") ?: "{";
    if (where->is_sweep && strstr(words[0], marker))
        return;

    _cleanup_free_ char *file = find_program(where, words[0]);
    char head[SCRIPT_HEAD];
    if (file && text_index(shells, basename(file)) >= 0) {
        char *const *script = words + 1;
        while (*script && **script == '-')
            script++;
        if (*script && read_head(where->folder_fd, *script, head))
            check_text(invocation, where, *script, head);
    } else if (file)
        check_script(invocation, where, file);
    else if (!where->on_slurm) {
        explain_missing(where, words[0]);
        /* A batch script is seldom executable. */
        if (read_head(where->folder_fd, words[0], head))
            check_directives(invocation, where, words[0], head);
    }

    /* ssh and watch join their arguments into a shell line, so && is in order there. */
    bool takes_line =
        text_index((const char *const[]){"ssh", "watch", NULL}, basename(words[0])) >= 0;
    for (char *const *word = words + 1; *word && !takes_line; word++)
        if (streq(*word, "&&") || streq(*word, "2>&1")) {
            message("'%s' is passed to %s as an argument\nto run the words as a shell line, add "
                    "--shell",
                    *word, words[0]);
            break;
        }
}

static bool warn_of_bashism(const char *line) {
    _cleanup_free_ char *bashism = bashism_in(line);
    if (bashism)
        message("the line is run by sh, and %s needs bash\nto run it with bash, use --bash",
                bashism);
    return bashism != NULL;
}

static void check_line(const Invocation *invocation, const TaskContext *where, char *const *words) {
    _cleanup_buffer_ Buffer line = {0};
    const char *split = NULL;
    for (char *const *word = words; *word; word++) {
        buffer_printf(&line, "%s%s", word > words ? " " : "", *word);
        /* A word with spaces but no shell syntax was probably quoted to stay one argument. */
        if (word > words && strchr(*word, ' ') && !strpbrk(*word, "|&;<>'\"$"))
            split = *word;
    }
    if (split)
        message("the words are joined into one shell line, so '%s' is split at its spaces\nquote "
                "the whole line instead",
                split);
    if (!flag_given(invocation, "bash"))
        warn_of_bashism(buffer_string(&line));
    check_text(invocation, where, "the line", buffer_string(&line));

    _cleanup_free_ char *first =
        xasprintf("%.*s", (int)strcspn(buffer_string(&line), " \t\n;|&<>"), buffer_string(&line));
    if (strchr(first, '/') && is_program(where->folder_fd, first))
        check_script(invocation, where, first);
}

static void check_flags(const Invocation *invocation) {
    const char *notify = flag_value(invocation, "notify");
    _cleanup_free_ char *bashism = notify ? bashism_in(notify) : NULL;
    if (bashism)
        message("--notify is run by sh, and %s needs bash\nwrite it as bash -c '...'", bashism);
    for (size_t i = 0; i < invocation->flags.n; i++) {
        const GivenFlag *given = &invocation->flags.items[i];
        const char *value = given->value;
        if (given->by_letter && given->flag->letter == 'n' && *value &&
            !value[strspn(value, "0123456789")])
            message(
                "-n %s gives the task a name\nfor CPUs, write --cpus %s; for that name, --name %s",
                value, value, value);
    }
}

void advise_on_program(const Invocation *invocation, size_t first) {
    static const char *const sweeps[] = {"array", "each", "grid", "table", NULL};
    const char *cwd = flag_value(invocation, "cwd") ?: flag_value(invocation, "chdir");

    _cleanup_close_ int folder_fd = open(cwd ?: ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    const TaskContext where = {
        .folder_fd = folder_fd,
        .path = variable_value(invocation, "PATH") ?: "/usr/local/bin:/usr/bin:/bin",
        .is_sweep = any_given(invocation, sweeps),
        .on_slurm = goes_to_slurm(invocation),
    };

    char *wrapped[] = {(char *)flag_value(invocation, "wrap"), NULL};
    char *const *words = wrapped[0] ? wrapped : invocation->operands + first;
    check_flags(invocation);
    if (words[0] && cgsched_options_has(invocation->request, "shell"))
        check_line(invocation, &where, words);
    else if (words[0] && flag_given(invocation, "copy"))
        check_script(invocation, &(TaskContext){.folder_fd = AT_FDCWD, .on_slurm = where.on_slurm},
                     words[0]);
    else if (words[0])
        check_words(invocation, &where, words);
}

void advise_on_commands(const Invocation *invocation, const Dict *sweep) {
    if (!flag_given(invocation, "commands") || flag_given(invocation, "bash"))
        return;
    _cleanup_buffer_ Buffer lines = {0};
    size_t n = 0;
    STRING_LIST_FOREACH (line, dict_get_list(sweep, "rows")) {
        if (n++ == LINES_LOOKED_AT)
            break;
        buffer_printf(&lines, "%s\n", line);
    }
    warn_of_bashism(buffer_string(&lines));
}

bool path_is_descriptor(const char *path) {
    const char *number = startswith(path, "/dev/fd/") ?: startswith(path, "/proc/self/fd/");
    int64_t fd;
    return number && parse_integer(number, &fd, NULL) >= 0 && fd > STDERR_FILENO && fd <= INT_MAX &&
           fcntl((int)fd, F_GETFD) == 0;
}

/* Whether stdin has unread input that was given to this very command. If the parent process has the
 * same stdin, it belongs to a surrounding loop or script. */
static bool has_input_of_its_own(void) {
    struct stat own, parents;
    if (fstat(STDIN_FILENO, &own) < 0)
        return false;
    struct pollfd pipe = {.fd = STDIN_FILENO, .events = POLLIN};
    bool is_unread = S_ISREG(own.st_mode) ? own.st_size > 0 && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0
                                          : S_ISFIFO(own.st_mode) && poll(&pipe, 1, 0) >= 0 &&
                                                pipe.revents != POLLHUP;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd/0", (int)getppid());
    return is_unread && stat(path, &parents) == 0 && !is_same_file(&parents, &own);
}

static void check_argument(const char *word) {
    const char *path = strstr(word, "/dev/fd/") ?: strstr(word, "/proc/self/fd/");
    if (path && path_is_descriptor(path))
        message("%s is open only in this shell, so the task will not find it\nuse 'cgsched run', "
                "or quote the whole line and add --bash",
                path);
}

void advise_on_descriptors(const Invocation *invocation) {
    for (size_t i = 0; i < invocation->n_operands; i++)
        check_argument(invocation->operands[i]);
    for (size_t i = 0; i < invocation->flags.n; i++)
        if (!invocation->flags.items[i].flag->local)
            check_argument(invocation->flags.items[i].value);
    if (!flag_given(invocation, "stdin") && has_input_of_its_own())
        message("the task does not get your stdin: its input is empty\nto give it this input, add "
                "--stdin -");
}

void advise_on_retries(const Invocation *invocation) {
    if (!streq(flag_value(invocation, "retries") ?: "0", "0") && !flag_given(invocation, "stdin") &&
        has_input_of_its_own())
        message("a retry gets only the input that earlier attempts left unread\nto give each the "
                "whole of it, add --stdin -");
}
