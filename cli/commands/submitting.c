#include "cli/commands/submitting.h"

#include "base/text.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"
#include "protocol/pattern.h"
#include "protocol/sweep.h"

static void print_words(StringList words, bool is_script) {
    _cleanup_buffer_ Buffer line = {0}, printable = {0};
    STRING_LIST_FOREACH (word, words) {
        if (is_script) {
            buffer_truncate(&line, 0);
            buffer_puts(&line, word);
            continue;
        }
        buffer_puts(&line, line.size > 0 ? " " : "");
        text_append_shell_word(&line, word);
    }
    text_append_printable(&printable, line.data, line.size);
    puts(buffer_string(&printable));
}

static const char *given(const Invocation *invocation, const char *key) {
    for (size_t i = invocation->flags.n; i-- > 0;) {
        const Flag *flag = invocation->flags.items[i].flag;
        if (streq(flag->key ?: flag->name, key))
            return invocation->flags.items[i].value;
    }
    return NULL;
}

/* One task of a dry run as JSON. Of the patterns, only %a is filled in, as the ids are not known
 * yet. */
static json_t *describe(const Invocation *invocation, const Sweep *sweep, uint64_t row,
                        StringList words) {
    static const char *const templates[] = {"name", "cwd", "stdin", "output", "error", "key"};
    json_t *argv = json_array(), *task = json_pack("{s:o}", "argv", argv);
    STRING_LIST_FOREACH (word, words)
        json_array_append_new(argv, json_from_text(word));

    for (size_t i = 0; i < ELEMENTSOF(templates); i++) {
        _cleanup_buffer_ Buffer value = {0};
        const char *key = templates[i], *text = given(invocation, key);
        if (!text)
            continue;
        if ((streq(key, "output") || streq(key, "error")) && pattern_applies(sweep, text))
            pattern_expand(text, &(PatternValues){0}, sweep, row, &value);
        else
            sweep_expand(sweep, row, text, SWEEP_PLAIN, &value);
        json_object_set_new(task, key, json_from_text(buffer_string(&value)));
    }
    return task;
}

int dry_run(Invocation *invocation, cgsched_operation *operation, size_t first,
            const Dict *sweep_options) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = operation(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);

    _cleanup_(sweep_clear) Sweep sweep = {0};
    _cleanup_dict_ Dict command = {0};
    char *wrapped[] = {(char *)flag_value(invocation, "wrap"), NULL};
    bool shell = cgsched_options_has(invocation->request, "shell");
    dict_add_strv(&command, "argv", wrapped[0] ? wrapped : invocation->operands + first);
    dict_add_bool(&command, "shell", shell);
    dict_add_bool(&command, "bash", flag_given(invocation, "bash"));
    if (sweep_options)
        must(sweep_init(&sweep, sweep_options, NULL));

    JsonStream stream = {0};
    uint64_t n = cgsched_record_count(reply, "new"), n_kept = MAX(sweep.n_rows, 1) - n;
    size_t n_ranges;
    const cgsched_range *ranges = cgsched_record_ids(reply, "new", &n_ranges);
    for (size_t i = 0; i < n_ranges; i++)
        for (uint64_t row = ranges[i].first - 1; row < ranges[i].last && !output_has_failed();
             row++) {
            _cleanup_buffer_ Buffer words = {0};
            sweep_command(&sweep, row, &command, SWEEP_SHELL_SHOWN, &words);
            if (invocation->json)
                json_stream_add(&stream, describe(invocation, &sweep, row, string_list_of(&words)));
            else
                print_words(string_list_of(&words), shell || sweep.commands);
        }
    if (invocation->json)
        json_stream_end(&stream);
    else if (isatty(STDERR_FILENO) && n_kept > 0)
        message("this would make %" PRIu64 " task%s, besides %" PRIu64
                " that --key finds; nothing was queued",
                n, plural(n), n_kept);
    else if (isatty(STDERR_FILENO))
        message("this would make %" PRIu64 " task%s; nothing was queued", n, plural(n));
    return EXIT_SUCCESS;
}

static void print_new_ids(const Invocation *invocation, const cgsched_record *reply) {
    _cleanup_buffer_ Buffer text = {0};
    format_ids(reply, "ids", 0, &text);
    if (!invocation->json) {
        puts(buffer_string(&text));
        return;
    }

    size_t n;
    const cgsched_range *ranges = cgsched_record_ids(reply, "ids", &n);
    json_print(json_pack("{s:I,s:s,s:I}", "id", (json_int_t)(n > 0 ? ranges[0].first : 0), "ids",
                         buffer_string(&text), "count",
                         (json_int_t)cgsched_record_count(reply, "ids")));
}

int submit_and_print(Invocation *invocation, cgsched_operation *operation) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = operation(invocation->client, invocation->request, &reply);
    if (r < 0)
        return client_error(invocation->client, r);
    print_new_ids(invocation, reply);
    return EXIT_SUCCESS;
}
