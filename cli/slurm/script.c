#include "cli/slurm/script.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"
#include "protocol/dict.h"

#define DIRECTIVE "#SBATCH"
/* Each line costs a pass over the options, so a script of nothing else must not take long. */
#define MOST_DIRECTIVES 10000

static int check_text(const Buffer *script, Error *error) {
    const char *text = buffer_string(script);
    if (!text[strspn(text, " \t\r\n")] && strlen(text) == script->size)
        return error_set(error, ERROR_FAILED, "the batch script is empty");
    if (startswith(text, "\xef\xbb\xbf") || startswith(text, "\xff\xfe") ||
        startswith(text, "\xfe\xff"))
        return error_set(
            error, ERROR_FAILED,
            "the batch script begins with a byte order mark\nsave it as UTF-8 without one");
    if (!startswith(text, "#!"))
        return error_set(
            error, ERROR_FAILED,
            "this does not look like a batch script\n"
            "its first line must name an interpreter, as in #!/bin/sh; for a command, use --wrap");
    if (strlen(text) != script->size)
        return error_set(error, ERROR_FAILED, "the batch script contains a NUL character");
    if (strstr(text, "\r\n") || text[strcspn(text, "\r\n")] == '\r')
        return error_set(error, ERROR_FAILED,
                         "the batch script has DOS or Mac line breaks\n"
                         "convert them to \\n, as with: sed -i 's/\\r$//; s/\\r/\\n/g' SCRIPT");
    return 0;
}

/* Appends the words of a line to a list. Quotes and backslashes are removed, and a '#' outside them
 * begins a comment, even within a word. */
static int split_words(const char *line, Buffer *words, Error *error) {
    char quote = 0;
    bool in_word = false;
    for (const char *p = line; *p && (quote || *p != '#'); p++) {
        bool is_blank = !quote && isspace((unsigned char)*p);
        if (is_blank && in_word)
            buffer_putc(words, '\0');
        in_word = !is_blank;
        if (*p == '\\' && p[1])
            buffer_putc(words, *++p);
        else if (quote ? *p == quote : *p == '"' || *p == '\'')
            quote = quote ? 0 : *p;
        else if (in_word && *p != '\\')
            buffer_putc(words, *p);
    }
    if (in_word)
        buffer_putc(words, '\0');
    return quote ? error_set(error, ERROR_INVALID, "a %c is not closed", quote) : 0;
}

static int read_directive(SlurmCall *call, const char *line, Error *error) {
    _cleanup_buffer_ Buffer list = {0};
    int r = split_words(line, &list, error);
    if (r < 0)
        return r;
    _cleanup_free_ char **words = string_list_to_strv(string_list_of(&list));
    if (!words)
        out_of_memory();
    if ((r = slurm_parse(call, words, SOURCE_SCRIPT, error)) < 0 || !words[0])
        return r;
    if (strcasecmp(words[0], "hetjob") == 0 || strcasecmp(words[0], "packjob") == 0)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "a heterogeneous job cannot be honoured: submit each part by itself");
    return error_set(
        error, ERROR_INVALID,
        "'%s' is not an option\nput a value with blanks in quotes, and a comment after a #",
        words[0]);
}

int script_read_options(SlurmCall *call, const Buffer *script, Buffer *notes, Error *error) {
    int r = check_text(script, error);
    if (r < 0)
        return r;

    _cleanup_free_ char *copy = xstrdup(script->data);
    char *rest = copy;
    size_t number = 0, n_directives = 0, first_unread = 0;
    bool in_header = true, has_foreign = false;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *start = line + strspn(line, " \t\v\f\r");
        number++;
        in_header &= !*start || *start == '#';
        has_foreign |= in_header && (startswith(line, "#PBS") || startswith(line, "#BSUB"));
        if (!startswith(start, DIRECTIVE))
            continue;
        if (!in_header || start != line)
            first_unread = first_unread ?: number;
        else if (++n_directives > MOST_DIRECTIVES)
            return error_set(error, ERROR_LIMIT, "the batch script has over %d " DIRECTIVE " lines",
                             MOST_DIRECTIVES);
        else if ((r = read_directive(call, line + strlen(DIRECTIVE), error)) < 0) {
            error_prefix(error, "line %zu of the script: ", number);
            return r;
        }
    }

    if (first_unread > 0)
        buffer_printf(notes,
                      "the " DIRECTIVE
                      " in line %zu has no effect: it is indented, or follows a command%c",
                      first_unread, 0);
    if (has_foreign && !slurm_given(call, "ignore-pbs"))
        string_list_add(notes, "the #PBS and #BSUB lines have no effect");
    return slurm_check_refusals(call, error);
}

/* Whether the first line starts a Bourne shell with an option such as -l, -el or --login. */
static bool starts_login_shell(const char *script) {
    static const char *const shells[] = {"sh", "bash", "dash", "ksh", "zsh", NULL};
    _cleanup_free_ char *line = xasprintf("%.*s", (int)strcspn(script, "\n"), script);
    bool is_shell = false;
    ITEM_FOREACH (word, line, " \t") {
        if (is_shell &&
            (streq(word, "--login") || (*word == '-' && word[1] != '-' && strchr(word, 'l'))))
            return true;
        is_shell |= text_index(shells, basename(word)) >= 0;
    }
    return false;
}

static const char *first_command(const char *script) {
    const char *p = script;
    while (*(p += strspn(p, " \t\n")) == '#')
        p = strchrnul(p, '\n');
    return p;
}

/* The assignment shares the first command's line, so that line numbers stay as they are. A script
 * that submits itself as "$0" has it already. */
void script_append_for_job(const Buffer *script, Buffer *out) {
    const char *folder = machine_command_folder(), *command = first_command(script->data);
    _cleanup_buffer_ Buffer assignment = {0};
    if (folder && starts_login_shell(script->data)) {
        buffer_puts(&assignment, "PATH=");
        text_append_shell_word(&assignment, folder);
        buffer_puts(&assignment, ":$PATH; ");
    }
    must(buffer_status(&assignment));
    buffer_append(out, script->data, (size_t)(command - script->data));
    if (!startswith(command, buffer_string(&assignment)))
        buffer_puts(out, assignment.data);
    buffer_puts(out, command);
}
