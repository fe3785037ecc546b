/* Tests that a sweep's value arrives as the same text wherever it stands in a shell line, or that
 * the line is refused.
 *
 * Each line is run by the real shells with a plain word in the place of {v}. Its output with any
 * other value must be the same, with that value in the place of the word. */
#include <sys/wait.h>

#include "base/file.h"
#include "protocol/sweep.h"
#include "tests/support/expect.h"

#define PLAIN_WORD "Plain"

typedef enum Expectation {
    TAKES_ALL,
    TAKES_SOME,
    NEEDS_BASH, /* and takes all values there */
} Expectation;

static const struct {
    Expectation expectation;
    const char *text; /* p prints its arguments */
} lines[] = {
    {TAKES_ALL, "p {v}"},
    {TAKES_ALL, "p a{v}b {v}{v} x={v}"},
    {TAKES_ALL, "p '{v}' 'a {v} b'"},
    {TAKES_ALL, "p \"{v}\" \"a {v} b\""},
    {TAKES_ALL, "p \"it's {v}\" 'say \"{v}\"' \\'{v} \\\"{v} \"\\\"{v}\" '\\'{v} \\\\{v}"},
    {TAKES_ALL, "x={v}; p \"$x\""},
    {TAKES_ALL, "x=1; p $x{v} \"$x{v}\" ${x}{v}"},
    {TAKES_ALL, "p {v}>&1 {v}</dev/null"},
    {TAKES_ALL, "p a#{v} {v}#{v}"},
    {TAKES_ALL, "# it's {v}\np {v} # don't \"{v}\np '{v}'"},
    {TAKES_ALL, "p \"$(p {v})\" \"$(p \"{v}\" '{v}')\" \"$(p \"$(p {v})\")\""},
    {TAKES_ALL, "p \"$( (p {v}) )\" {v}"},
    {TAKES_ALL, "p \"$(p a # it's )\n)\" {v}"},
    {TAKES_ALL, "p \"`p {v}`\" \"`p '{v}'`\"; x=`p \"{v}\"`; p \"$x\""},
    {TAKES_SOME, "p \"`p \\\"{v}\\\"`\""},
    {TAKES_SOME, "x=`p \"\\`p {v}\\`\"`; p \"$x\""},
    {TAKES_ALL, "x=`p \"\\$\"`; p \"$x\" {v}"},
    {TAKES_ALL, "p ${u:-{v}} \"${u:-{v}}\" \"${u:-\"{v}\"}\" ${u:-'{v}'} \"${u-${w-a{v}}}\""},
    {TAKES_SOME, "p \"${u:-'{v}'}\""},
    {TAKES_ALL, "p \"${u:-'a'}\" {v} '{v}'"},
    {TAKES_ALL, "x=a{v}; y={v}b; p \"${x%{v}}\" \"${y#{v}}\" ${y#{v}} \"${#u}{v}\""},
    {TAKES_ALL, "case {v} in {v}) p {v} ;; *) p no ;; esac"},
    {TAKES_ALL, "case other in {v}) p no ;; (*) p {v} ;; esac"},
    {TAKES_ALL, "p \"$(case a in a) p {v} '{v}' ;; b | c) ;; esac)\" {v} \"{v}\""},
    {TAKES_ALL, "for i in {v} a; do p \"$i\"; done; f() { p {v}; }; f"},
    {TAKES_ALL, "{v} >/dev/null 2>&1; p $?; if ! {v} 2>/dev/null; then p failed; fi; a=1 {v} "
                "2>/dev/null; p $?"},
    {TAKES_ALL, "cat <<EOF\nname={v}\n{v}\n'{v}' \"{v}\" it's\nEOF\np {v}"},
    {TAKES_ALL, "x=1; cat <<-EOF\n\t{v}\n\t$x{v} $(p {v}) `p {v}` ${u:-{v}}\n\tEOF\np '{v}'"},
    {TAKES_ALL, "cat <<A; cat <<'B' && p {v}\n{v}\nA\nit's $x\nB\np {v}"},
    {TAKES_ALL, "p \"$(cat <<EOF\n) {v} .\nEOF\n)\" {v}"},
    {TAKES_SOME, "cat <<'EOF'\nname={v}\n{v}\n$x `a` \\\nEOF\np {v}"},
    {TAKES_SOME, "cat <<\\EOF\nE{v}\nEOF"},
    {TAKES_SOME, "cat <<-\"EOF\"\n\t{v}\n\t{v}\tx\n\tEOF"},
    {TAKES_SOME, "p \"$(cat <<'EOF'\n{v} .\nEOF\n)\""},
    {TAKES_SOME, "p \\{v} \"\\{v}\""},
    {TAKES_ALL, "p $((1 << 2)) {v}\np '{v}'"},
    {TAKES_ALL, "p a\\\n{v} $# {v}"},
    {NEEDS_BASH, "p $'a\\t{v}\\'{v}' $'\\x41{v}' {v}"},
    {NEEDS_BASH, "cat <<<{v}; cat <(p {v}); p $\"{v}\""},
    {NEEDS_BASH, "p {a,{v}} x{{v}}"},
    {NEEDS_BASH, "[[ {v} == {v} && other != {v} && ! other =~ ^x{v}$ ]] && p {v}"},
    {NEEDS_BASH,
     "a=({v} b); p \"${a[@]}\" \"${a[1]/b/{v}}\"; x=1; y=${x/1/{v}}; p \"${x/1/{v}}\" \"$y\""},
    {NEEDS_BASH, "((1 << 2)); for ((i = 0; i < 1; i++)); do p {v}; done\np '{v}'"},
};

static const char *const values[] = {
    "word",        "",
    " ",           "a  b",
    "it's",        "\"",
    "'",           "\\",
    "a\\nb\\",     "$x",
    "${x}",        "$(p hit)",
    "`p hit`",     "; p hit; ",
    "'; p hit; '", "\"; p hit; \"",
    "*",           "?",
    "[a-z]*",      "~",
    "#",           "&",
    ")",           "}",
    "!",           "{v}",
    "two\nlines",  "x\nEOF\np hit",
    "EOF",         "OF",
    "\ttab",       "if",
    "esac",        "done",
    "a=b",         "2",
    "-n",          "a,b",
    "1..3",        "%a",
    "a/b",         ".",
    "größe",       "Eé",
    "é",           "\x81\x88\xff",
};

/* Adds the value and the filled-in script to a list. Returns false if the line is refused. */
static bool add_script(const char *line, const char *value, bool bash, SweepQuoting quoting,
                       Buffer *list) {
    _cleanup_dict_ Dict options = {0};
    _cleanup_(sweep_clear) Sweep sweep = {0};
    _cleanup_buffer_ Buffer command = {0};
    dict_add_strv(&options, "argv", (char *[]){(char *)line, NULL});
    dict_add_strv(&options, "columns", (char *[]){"v", NULL});
    dict_add_strv(&options, "rows", (char *[]){(char *)value, NULL});
    dict_add_bool(&options, bash ? "bash" : "shell", true);
    assert_int_equal(sweep_init(&sweep, &options, NULL), 0);
    if (sweep_check_script(&sweep, &options, NULL) < 0)
        return false;

    sweep_command(&sweep, 0, &options, quoting, &command);
    const char *option = command.data + strlen(command.data) + 1;
    /* A line as --dry-run shows it must work without the variable. */
    string_list_add(list, quoting == SWEEP_SHELL ? value : "unused");
    string_list_add(list, option + sizeof("-c"));
    return true;
}

/* One shell runs all the scripts, and each one's output becomes a string of a list. */
static void run_scripts(const char *shell, const Buffer *scripts, Buffer *outputs) {
    _cleanup_buffer_ Buffer words = {0};
    string_list_add(&words, shell);
    string_list_add(&words, "-c");
    string_list_add(&words, "p() { printf '<%s>' \"$@\"; }\n"
                            "cat() { while IFS= read -r l; do printf '%s\\n' \"$l\"; done; }\n"
                            "run() { eval \"$script\"; printf '\\0'; }\n"
                            "while [ $# -gt 0 ]; do\n"
                            "    " SWEEP_VALUE_VARIABLE "0=$1 script=$2; shift 2; unset x; run\n"
                            "done");
    string_list_add(&words, shell);
    buffer_append(&words, scripts->data, scripts->size);
    _cleanup_free_ char **argv = string_list_to_strv(string_list_of(&words));

    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execvpe(shell, argv, (char *[]){"PATH=/nowhere", "LC_ALL=C", NULL});
        _exit(127);
    }
    close(ends[1]);
    assert_int_equal(fd_read_all(ends[0], 1 << 20, outputs), 0);
    close(ends[0]);
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void replace_plain_word(const char *text, const char *value, Buffer *out) {
    for (const char *word; (word = strstr(text, PLAIN_WORD)); text = word + strlen(PLAIN_WORD))
        buffer_printf(out, "%.*s%s", (int)(word - text), text, value);
    buffer_puts(out, text);
}

static void check_line(const char *shell, const char *line, bool takes_all, SweepQuoting quoting) {
    _cleanup_buffer_ Buffer scripts = {0}, taken = {0}, outputs = {0};
    bool bash = streq(shell, "bash");
    assert_true(add_script(line, PLAIN_WORD, bash, quoting, &scripts));
    for (size_t i = 0; i < ELEMENTSOF(values); i++) {
        /* As a command's first word, these two are shell builtins. */
        if ((streq(values[i], ".") || streq(values[i], "%a")) && startswith(line, "{v}"))
            continue;
        if (add_script(line, values[i], bash, quoting, &scripts))
            string_list_add(&taken, values[i]);
        else if (takes_all)
            fail_msg("%s: '%s' is refused in: %s", shell, values[i], line);
    }
    run_scripts(shell, &scripts, &outputs);

    const char *model = buffer_string(&outputs), *output = model;
    assert_true(*model && taken.size > 0);
    STRING_LIST_FOREACH (value, string_list_of(&taken)) {
        _cleanup_buffer_ Buffer expected = {0};
        replace_plain_word(model, value, &expected);
        output += strlen(output) + 1;
        if (output >= outputs.data + outputs.size)
            fail_msg("%s: '%s' ends the shell in: %s", shell, value, line);
        if (!streq(output, expected.data))
            fail_msg("%s: '%s' in: %s\nexpected: %s\n  actual: %s", shell, value, line,
                     expected.data, output);
    }
}

static void check_lines(const char *shell, SweepQuoting quoting) {
    for (size_t i = 0; i < ELEMENTSOF(lines); i++)
        if (lines[i].expectation != NEEDS_BASH || streq(shell, "bash"))
            check_line(shell, lines[i].text, lines[i].expectation != TAKES_SOME, quoting);
}

static void test_values_in_sh(_unused_ void **state) {
    check_lines("sh", SWEEP_SHELL);
}

static void test_values_in_bash(_unused_ void **state) {
    check_lines("bash", SWEEP_SHELL);
}

static void test_shown_lines_do_the_same(_unused_ void **state) {
    check_lines("sh", SWEEP_SHELL_SHOWN);
    check_lines("bash", SWEEP_SHELL_SHOWN);
}

static bool takes(const char *line, const char *value) {
    _cleanup_buffer_ Buffer scripts = {0};
    return add_script(line, value, true, SWEEP_SHELL, &scripts);
}

/* Bash runs the command in a[$(command)] wherever it calculates, also from a variable. */
static void test_arithmetic_takes_only_numbers(_unused_ void **state) {
    static const char *const calculating[] = {
        "p $(({v} + 1))",
        "p \"$((1 + ${u:-{v}}))\"",
        "(( {v} ))",
        "p $[{v}]",
        "let x={v}",
        "p ${x:{v}}",
        "p ${x:0:{v}}",
        "p ${a[{v}]}",
        "a[{v}]=1",
        "[[ {v} -gt 1 ]]",
        "[[ 1 -eq \"{v}\" ]]",
        "cat <<EOF\n$(({v}))\nEOF",
    };
    for (size_t i = 0; i < ELEMENTSOF(calculating); i++) {
        assert_true(takes(calculating[i], "12"));
        assert_false(takes(calculating[i], "a[$(p hit)]"));
        assert_false(takes(calculating[i], "1+1"));
        assert_false(takes(calculating[i], ""));
    }
    assert_true(takes("p $(({v}))", "-3"));
    assert_false(takes("p ${x:{v}}", "-3"));
    assert_false(takes("p $(({v}))", "010"));
    assert_true(takes("p $((10#{v}))", "010"));
    assert_true(takes("[[ $(wc -l <{v}) -gt 1 ]]", "a b"));
    assert_false(takes("cat <<{v}\nword", "word"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_values_in_sh),
        cmocka_unit_test(test_values_in_bash),
        cmocka_unit_test(test_shown_lines_do_the_same),
        cmocka_unit_test(test_arithmetic_takes_only_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
