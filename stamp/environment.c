#include "stamp/environment.h"

#include <fnmatch.h>
#include <search.h>

#include "base/alloc.h"
#include "stamp/fingerprint.h"

#define IGNORE_VARIABLE "CGSCHED_IGNORE_ENV"

/* A user's own parameter that matched would let a stale output pass. So these leave out names such
 * as WINDOW and COLUMNS, and prefixes such as PROMPT and HIST, although terminals set them too. */
static const char session_variables[] =
    /* Shells, make, and this scheduler. */
    "_ PWD OLDPWD SHLVL PS[0-4] PROMPT_COMMAND PROMPT_DIRTRIM HISTCONTROL HISTFILE HISTFILESIZE "
    "HISTIGNORE HISTSIZE HISTTIMEFORMAT MAIL TMPDIR EDITOR VISUAL PAGER LESS LESSOPEN LESSCLOSE "
    "LESS_TERMCAP_* LS_COLORS MAKEFLAGS MAKELEVEL MFLAGS MAKE_TERM* DIRENV_* STARSHIP_* ATUIN_* "
    "CGSCHED_* "
    /* Terminals and editors. */
    "TERM TERM_PROGRAM* TERM_SESSION_ID TERMCAP TERMINFO* COLORTERM COLORFGBG NO_COLOR TMUX* STY "
    "WINDOWID WINDOWPATH ZELLIJ* VTE_VERSION GNOME_TERMINAL_* KONSOLE_* KITTY_* ALACRITTY_* "
    "WEZTERM_* ITERM_* LC_TERMINAL* WT_SESSION WT_PROFILE_ID VSCODE_* GIT_ASKPASS BROWSER NVIM "
    "INSIDE_EMACS JPY_* "
    /* Logins, desktops and services. */
    "SSH_* GPG_* KRB5CCNAME MOTD_SHOWN SUDO_* DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_SESSION_* "
    "XDG_SEAT* XDG_VTNR XDG_RUNTIME_DIR XDG_ACTIVATION_TOKEN DBUS_* DESKTOP_* SESSION_MANAGER "
    "WSL_INTEROP INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID HOSTNAME "
    /* Slurm's name for the job that submitted it. */
    "SLURM_JOB_ID SLURM_JOBID SLURM_TASK_PID";

static bool matches_any(const char *name, const char *patterns) {
    _cleanup_free_ char *copy = xstrdup(patterns);
    char *rest = copy;
    for (const char *pattern; (pattern = strsep(&rest, " ,"));)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

static int compare_names(const void *a, const void *b) {
    size_t length = strcspn(a, "="), other = strcspn(b, "=");
    return CMP(length, other) ?: memcmp(a, b, length);
}

static void leave_alone(_unused_ void *variable) {
}

static void note_last_values(StringList variables, void **tree) {
    STRING_LIST_FOREACH (variable, variables) {
        const char **slot = tsearch(variable, tree, compare_names);
        if (!slot)
            out_of_memory();
        *slot = variable;
    }
}

static void add_variable(const char *variable, Buffer *fingerprint) {
    _cleanup_free_ char *label =
        xasprintf("the variable %.*s", (int)strcspn(variable, "="), variable);
    fingerprint_add(fingerprint, label, digest_of(variable, strlen(variable)));
}

void environment_fingerprint(StringList inherited, StringList overrides, Buffer *fingerprint) {
    void *overriding = NULL;
    const char *ignored = "";
    note_last_values(overrides, &overriding);
    STRING_LIST_FOREACH (variable, inherited)
        ignored = startswith(variable, IGNORE_VARIABLE "=") ?: ignored;
    STRING_LIST_FOREACH (variable, overrides)
        ignored = startswith(variable, IGNORE_VARIABLE "=") ?: ignored;

    STRING_LIST_FOREACH (variable, inherited) {
        _cleanup_free_ char *name = xasprintf("%.*s", (int)strcspn(variable, "="), variable);
        if (!tfind(variable, &overriding, compare_names) && !matches_any(name, session_variables) &&
            !matches_any(name, ignored))
            add_variable(variable, fingerprint);
    }
    STRING_LIST_FOREACH (variable, overrides)
        if (*(const char **)tfind(variable, &overriding, compare_names) == variable &&
            !startswith(variable, IGNORE_VARIABLE "="))
            add_variable(variable, fingerprint);
    tdestroy(overriding, leave_alone);
}
