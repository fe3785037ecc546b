#include "cli/args/bashisms.h"

#include <paths.h>
#include <regex.h>

#include "base/alloc.h"
#include "base/buffer.h"

#define COMMAND_START "(^|[;&|({`!]|(^|[ \t])(then|do|else|if|while|until)[ \t])[ \t]*"
#define WORD_END "([ \t;]|$)"
#define NAME "[A-Za-z_][A-Za-z0-9_]*"

/* `hint` is a text that every match contains. Looking for it first avoids most calls of
 * regcomp(). */
static const struct {
    const char *hint, *pattern, *description;
} bashisms[] = {
    {"source", COMMAND_START "source[ \t]", "'source'"},
    {"[[", COMMAND_START "\\[\\[[ \t]", "'[['"},
    {"((", "(^|[;&|]|(^|[ \t])(then|do|if|while|for))[ \t]*\\(\\(", "'(('"},
    {"==", COMMAND_START "(\\[|test)[ \t][^]]* == ", "'=='"},
    {"<(", "<\\(", "'<(...)'"},
    {">(", ">\\(", "'>(...)'"},
    {"<<<", "<<<", "'<<<'"},
    {"&>", "&>", "'&>'"},
    {">&", ">&[ \t]*[A-Za-z_./]", "'>&FILE'"},
    {"|&", "\\|&", "'|&'"},
    {"$'", "\\$'", "$'...'"},
    {"..", "(^|[^$])\\{[-A-Za-z0-9]+\\.\\.[-A-Za-z0-9.]+\\}", "'{1..9}'"},
    {",", "(^|[^$])\\{[^{} \t]*,[^{} \t]*\\}", "'{a,b}'"},
    {"=(", NAME "\\+?=\\(", "an array"},
    {"+=", COMMAND_START NAME "\\+=", "'+='"},
    {"${", "\\$\\{#?" NAME "\\[", "an array"},
    {"${", "\\$\\{(!|" NAME "([/^,]|:[ 0-9$]))", "a form of '${...}' in it"},
    {"RANDOM", "\\$\\{?RANDOM([^A-Za-z0-9_]|$)", "$RANDOM"},
    {"SECONDS", "\\$\\{?SECONDS([^A-Za-z0-9_]|$)", "$SECONDS"},
    {"pipefail", COMMAND_START "set[ \t][^;]*pipefail", "'pipefail'"},
    {"echo -", COMMAND_START "echo -n?e", "'echo -e'"},
    {"function", COMMAND_START "function[ \t]", "'function'"},
    {"declare", COMMAND_START "declare" WORD_END, "'declare'"},
    {"let", COMMAND_START "let[ \t]", "'let'"},
    {"mapfile", COMMAND_START "mapfile" WORD_END, "'mapfile'"},
    {"pushd", COMMAND_START "pushd" WORD_END, "'pushd'"},
    {"shopt", COMMAND_START "shopt" WORD_END, "'shopt'"},
};

/* Copies only the $ expansions of the double-quoted text at p, and returns where that text ends. */
static const char *copy_double_quoted(const char *p, Buffer *out) {
    for (p++; *p && *p != '"'; p++) {
        size_t size = *p != '$'     ? 0
                      : p[1] == '{' ? strcspn(p, "}\"")
                                    : 1 + strspn(p + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
        buffer_append(out, p, size);
        buffer_puts(out, size > 0 ? " \"" : "");
        p += *p == '\\' && p[1];
    }
    return *p ? p : p - 1;
}

/* Copies the script without its comments and quoted text, up to its first here-document. */
static void copy_code(const char *script, Buffer *out) {
    for (const char *p = script; *p; p++) {
        if (*p == '\\' && p[1]) {
            buffer_putc(out, '_');
            p++;
        } else if (*p == '\'') {
            buffer_puts(out, "''");
            p = strchr(p + 1, '\'') ?: p + strlen(p) - 1;
        } else if (*p == '"') {
            buffer_putc(out, '"');
            p = copy_double_quoted(p, out);
        } else if (*p == '#' && (p == script || strchr(" \t\n;", p[-1])))
            p = strchrnul(p, '\n') - 1;
        else if (*p == '\n' &&
                 strstr(strrchr(buffer_string(out), '\n') ?: buffer_string(out), "<<"))
            return;
        else
            buffer_putc(out, *p);
    }
}

static bool matches(const char *pattern, const char *code) {
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&regex, code, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

bool is_exported_function(const char *name) {
    _cleanup_free_ char *variable = xasprintf("BASH_FUNC_%s%%%%", name);
    return getenv(variable) != NULL;
}

static char *exported_function_in(const char *code) {
    for (char **variable = environ; *variable; variable++) {
        const char *name = startswith(*variable, "BASH_FUNC_");
        if (!name)
            continue;
        int size = (int)strcspn(name, "%=");
        _cleanup_free_ char *pattern = xasprintf(COMMAND_START "%.*s([ \t;|&)]|$)", size, name);
        if (memmem(code, strlen(code), name, (size_t)size) && matches(pattern, code))
            return xasprintf("the exported function '%.*s'", size, name);
    }
    return NULL;
}

char *bashism_in(const char *script) {
    _cleanup_free_ char *shell = realpath(_PATH_BSHELL, NULL);
    if (shell && streq(basename(shell), "bash"))
        return NULL;

    _cleanup_buffer_ Buffer code = {0};
    copy_code(script, &code);
    const char *text = buffer_string(&code);
    for (size_t i = 0; i < ELEMENTSOF(bashisms); i++)
        if (strstr(text, bashisms[i].hint) && matches(bashisms[i].pattern, text))
            return xstrdup(bashisms[i].description);
    return exported_function_in(text);
}
