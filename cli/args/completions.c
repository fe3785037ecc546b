#include "cli/args/completions.h"

#include <pwd.h>
#include <signal.h>

#include "base/text.h"
#include "cli/output/excerpt.h"
#include "cli/output/format.h"

#define MOST_TASKS 40 /* running tasks, and as many recent ones */
#define MOST_SUBMITS 500
#define DESCRIPTION_COLUMNS 60
#define UNFINISHED "waiting,ready,running,paused,cancelling"

const char *const completion_shells[] = {"bash", "zsh", "fish", NULL};

typedef struct Completer {
    const char *word;  /* the word being typed */
    const char *typed; /* the part of it to complete: what follows "--group=" or "3," */
    const Command *command;
    unsigned client_flags;
    VECTOR(char *) offered;
} Completer;

static void offer(Completer *completer, const char *value, const char *description) {
    if (!value || !*value || !startswith(value, completer->typed))
        return;
    /* Skip a value with control characters or invalid bytes: it could not be typed. */
    _cleanup_free_ char *shown = text_excerpt(value, strlen(value));
    if (!streq(shown, value))
        return;
    for (size_t i = 0; i < completer->offered.n; i++)
        if (streq(completer->offered.items[i], value))
            return;

    printf("%.*s%s\t%s\n", (int)(completer->typed - completer->word), completer->word, value,
           description ?: "");
    VECTOR_PUSH(&completer->offered, TAKE_PTR(shown));
}

/* Calls the scheduler, and returns NULL on any failure. Pressing Tab must not start a daemon. */
static cgsched_record *ask(const Completer *completer, cgsched_operation *operation,
                           const cgsched_options *request) {
    _cleanup_(cgsched_closep) cgsched_client *client = NULL;
    cgsched_record *reply = NULL;
    must(cgsched_open(NULL, completer->client_flags, &client));
    cgsched_set_autostart(client, false);
    fflush(stdout);
    operation(client, request, &reply);
    return reply;
}

static void offer_tasks(Completer *completer, const char *states) {
    static char *const fields[] = {"id", "state", "name", "argv", "kind", "actor", NULL};
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    if (states)
        cgsched_options_set(request, "state", states);
    cgsched_options_set_int(request, "owner", geteuid());
    cgsched_options_set_flag(request, "reverse", true);
    cgsched_options_set_int(request, "limit", MOST_TASKS);
    cgsched_options_set_strings(request, "fields", fields);

    _cleanup_record_ cgsched_record *page = ask(completer, cgsched_list, request);
    const cgsched_record *task;
    for (size_t i = 0; (task = cgsched_record_at(page, "tasks", i)); i++) {
        _cleanup_free_ char *title = title_excerpt(task, DESCRIPTION_COLUMNS);
        _cleanup_free_ char *id = xasprintf("%" PRIu64, task_id(task));
        _cleanup_free_ char *text = xasprintf("%s: %s", state_names[task_state(task)], title);
        offer(completer, id, text);
    }
}

static void offer_ids(Completer *completer) {
    static const char *const acts_on[][2] = {
        {"cancel", UNFINISHED},
        {"pause", "waiting,ready,running"},
        {"resume", "paused"},
        {"signal", "running"},
        {"retry", "failed,cancelled"},
        {"set", UNFINISHED},
        {"clean", "done,failed,cancelled"},
    };
    const char *states = NULL;
    for (size_t i = 0; i < ELEMENTSOF(acts_on); i++)
        if (streq(acts_on[i][0], completer->command->name))
            states = acts_on[i][1];

    offer(completer, "last", "your last submit");
    if (!states || strstr(states, "running"))
        offer_tasks(completer, "running");
    offer_tasks(completer, states);
}

static void offer_each(Completer *completer, const cgsched_record *reply, const char *array,
                       const char *key) {
    const cgsched_record *item;
    for (size_t i = 0; (item = cgsched_record_at(reply, array, i)); i++)
        offer(completer, cgsched_record_string(item, key), NULL);
}

static void offer_groups(Completer *completer) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    cgsched_options_set_int(request, "limit", MOST_SUBMITS);
    _cleanup_record_ cgsched_record *overview = ask(completer, cgsched_overview, request);
    offer_each(completer, overview, "batches", "group");
}

static int list_actors(cgsched_client *client, _unused_ const cgsched_options *options,
                       cgsched_record **ret) {
    return cgsched_actor_list(client, ret);
}

static int list_queues(cgsched_client *client, _unused_ const cgsched_options *options,
                       cgsched_record **ret) {
    return cgsched_queues(client, ret);
}

static void offer_values(Completer *completer, Kind kind, const char *const *choices) {
    const char *comma = strrchr(completer->typed, ',');
    if (comma && (kind == KIND_CHOICE || kind == KIND_IDS))
        completer->typed = comma + 1;

    puts(kind == KIND_FILE ? "files" : kind == KIND_FOLDER ? "folders" : "words");
    for (; choices && *choices; choices++)
        offer(completer, *choices, NULL);
    if (kind == KIND_IDS)
        offer_ids(completer);
    else if (kind == KIND_GROUP)
        offer_groups(completer);
    else if (kind == KIND_QUEUE) {
        _cleanup_record_ cgsched_record *queues = ask(completer, list_queues, NULL);
        offer_each(completer, queues, "queues", "name");
    } else if (kind == KIND_ACTOR) {
        _cleanup_record_ cgsched_record *actors = ask(completer, list_actors, NULL);
        offer_each(completer, actors, "actors", "name");
    } else if (kind == KIND_USER) {
        for (const struct passwd *user; (user = getpwent());)
            offer(completer, user->pw_name, NULL);
        endpwent();
    } else if (kind == KIND_SIGNAL)
        for (int number = 1; number < SIGRTMIN; number++)
            offer(completer, sigabbrev_np(number), sigdescr_np(number));
}

static void offer_flags(Completer *completer) {
    const FlagGroup *group;
    puts("words");
    for (size_t i = 0; (group = command_flag_group(completer->command, i)); i++)
        for (const Flag *flag = group->flags; flag->name; flag++) {
            _cleanup_free_ char *word = xasprintf("--%s", flag->name);
            if (command_lists_flag(completer->command, flag))
                offer(completer, word, flag->help);
        }
}

/* The flag that takes a value in "--name", "--name=..." or "-n"; else NULL. */
static const Flag *valued_flag(const Command *command, const char *word) {
    const FlagGroup *group;
    const char *name = startswith(word, "--");
    for (size_t i = 0; (group = command_flag_group(command, i)); i++)
        for (const Flag *flag = group->flags; flag->name; flag++) {
            const char *rest = name ? startswith(name, flag->name) : NULL;
            if (flag->value && (name ? rest && (!*rest || *rest == '=')
                                     : flag->letter == word[1] && word[1] && !word[2]))
                return flag;
        }
    return NULL;
}

/* With `first`, such as "actor", it offers the second words of the commands that begin with it. */
static void offer_commands(Completer *completer, const char *first) {
    puts("words");
    for (const Command *const *command = commands_sorted(); *command; command++) {
        _cleanup_free_ char *name = xstrdup((*command)->name);
        char *second = name;
        strsep(&second, " ");
        if (!first)
            offer(completer, name, second ? "(has commands of its own)" : (*command)->summary);
        else if (streq(name, first))
            offer(completer, second, (*command)->summary);
    }
}

static void complete_operand(Completer *completer, size_t position, const char *previous) {
    const Command *command = completer->command;
    if (streq(command->name, "help") && position < command->max_operands)
        offer_commands(completer, position > 0 ? previous : NULL);
    else if (streq(command->name, "completions") && position == 0)
        offer_values(completer, KIND_CHOICE, completion_shells);
    else if (position >= command->max_operands || (command->operands == KIND_ACTOR && position > 0))
        offer_values(completer, KIND_NONE, NULL);
    else
        offer_values(completer, command->operands, NULL);
}

/* Reads words[at] to words[last] as invocation_parse() would. */
static void complete_arguments(Completer *completer, char **words, size_t at, size_t last) {
    const Command *command = completer->command;
    const Flag *flag;
    size_t n_operands = 0;
    for (bool in_flags = true; at <= last; at++) {
        const char *word = words[at];
        if (!in_flags || word[0] != '-') {
            if (command->operands == KIND_PROGRAM && n_operands + 1 >= command->min_operands)
                printf("program %zu\n", at + 1);
            else if (at == last)
                complete_operand(completer, n_operands, words[at - 1]);
            else {
                n_operands++;
                continue;
            }
            return;
        }

        flag = valued_flag(command, word);
        const char *equals = strchr(word, '=');
        if (flag && (equals ? at == last : at + 1 == last)) {
            completer->typed = equals ? equals + 1 : completer->word;
            offer_values(completer, flag->kind, flag->choices);
            return;
        }
        if (at == last)
            offer_flags(completer);
        in_flags = !streq(word, "--");
        at += flag && !equals;
    }
}

static void complete(Completer *completer, char **words, size_t last) {
    size_t at = 0, n_words = 0;
    while (at < last && words[at][0] == '-')
        at++;
    if (at < last)
        completer->command = command_find(words + at, &n_words);

    if (at == last && completer->word[0] == '-')
        offer_flags(completer);
    else if (completer->command && at + n_words <= last)
        complete_arguments(completer, words, at + n_words, last);
    else if (last - at <= 1)
        offer_commands(completer, at < last ? words[at] : NULL);
    else
        puts("words");
}

void completions_print(char **words, size_t n_words) {
    Completer completer = {.word = words[n_words - 1], .typed = words[n_words - 1]};
    for (size_t i = 0; i + 1 < n_words && !streq(words[i], "--"); i++)
        if (streq(words[i], "--private") || streq(words[i], "--shared"))
            completer.client_flags = streq(words[i], "--shared") ? CGSCHED_SHARED : CGSCHED_PRIVATE;

    complete(&completer, words, n_words - 1);
    for (size_t i = 0; i < completer.offered.n; i++)
        free(completer.offered.items[i]);
    free(completer.offered.items);
}
