/* `cgsched events`: prints the scheduler's D-Bus signals as they arrive. */
#include "base/text.h"
#include "cli/args/command.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

typedef struct EventKind {
    const char *signal;
    const char *name;   /* in JSON */
    const char *detail; /* the key of the signal's string, if it has one */
    const char *phrase; /* the text for a person; NULL to print the new state */
} EventKind;

static const EventKind kinds[] = {
    {"TasksChanged", "state", "state", NULL},
    {"ResultsSealed", "result", NULL, "result"},
    {"WorkersRestarted", "restart", "actor", "restarted"},
    {"Reconnected", "reconnect", NULL, "reconnected: events may have been missed"},
};

typedef struct Event {
    const EventKind *kind;
    const char *detail;
    double time;
    Ids ids;
} Event;

typedef struct Filter {
    Ids ids;         /* empty for all tasks */
    unsigned states; /* a bit for each State; 0 for all events */
} Filter;

static void print_json_line(const Event *event, TaskId id) {
    json_t *object = json_pack("{s:f,s:s}", "time", event->time, "event", event->kind->name);
    if (id > 0)
        must(json_object_set_new(object, "id", json_integer((json_int_t)id)));
    if (event->kind->detail)
        must(json_object_set_new(object, event->kind->detail, json_from_text(event->detail)));
    json_print_line(object);
}

static void print_json(const Event *event) {
    if (event->ids.n == 0)
        print_json_line(event, 0);
    IDS_FOREACH (id, &event->ids)
        print_json_line(event, id);
}

static void print_text(const Event *event, int state) {
    _cleanup_buffer_ Buffer rest = {0};
    ids_format(&event->ids, 0, &rest);
    if (event->kind->phrase && *event->detail) {
        buffer_puts(&rest, " of actor ");
        text_append_printable(&rest, event->detail, strlen(event->detail));
    }
    printf("%s  %s%-10s%s%s%s\n", format_moment(event->time).text,
           colour_on(STDOUT_FILENO, state < 0 ? COLOUR_NONE : state_colour((State)state)),
           event->kind->phrase ?: event->detail, colour_off(STDOUT_FILENO), rest.size ? "  " : "",
           buffer_string(&rest));
}

/* Drops the ids that are not wanted. Returns whether the event is still to be printed. */
static bool keep_wanted(Ids *ids, const Ids *wanted) {
    if (ids->n == 0 || wanted->n == 0)
        return true;
    _cleanup_ids_ Ids all = TAKE(*ids, (Ids){0});
    IDS_FOREACH (id, &all)
        if (ids_contains(wanted, id))
            ids_add(ids, id);
    return ids->n > 0;
}

static void print_event(const cgsched_record *record, const Filter *filter, bool json) {
    Event event = {
        .detail = cgsched_record_string(record, "detail") ?: "",
        .time = usec_to_seconds(clock_now(CLOCK_REALTIME)),
    };
    for (size_t i = 0; i < ELEMENTSOF(kinds); i++)
        if (streq(kinds[i].signal, cgsched_record_string(record, "signal")))
            event.kind = &kinds[i];
    if (!event.kind)
        return;

    record_ids(record, "ids", &event.ids);
    int state = event.kind->phrase ? -1 : text_index(state_names, event.detail);
    bool unwanted =
        filter->states != 0 && event.ids.n > 0 && (state < 0 || !(filter->states & 1U << state));
    if (!unwanted && keep_wanted(&event.ids, &filter->ids)) {
        if (json)
            print_json(&event);
        else
            print_text(&event, state);
    }
    ids_clear(&event.ids);
}

static int read_filter(Invocation *invocation, Filter *filter) {
    _cleanup_free_ char *states = xstrdup(flag_value(invocation, "state") ?: "");
    for (char *rest = states, *name; (name = strtok_r(rest, ",", &rest));)
        filter->states |= 1U << MAX(text_index(state_names, name), 0);
    if (invocation->n_operands == 0)
        return 0;

    _cleanup_record_ cgsched_record *selected = NULL;
    cgsched_options_set_flag(invocation->request, "all-users", true);
    int r = cgsched_select(invocation->client, invocation->request, &selected);
    record_ids(selected, "ids", &filter->ids);
    ids_normalize(&filter->ids);
    return r;
}

static int run_events(Invocation *invocation) {
    Filter filter = {0};
    cgsched_events *events = NULL;
    int r = cgsched_events_new(invocation->client, &events);
    if (r >= 0)
        r = read_filter(invocation, &filter);
    if (r >= 0 && isatty(STDERR_FILENO))
        message("watching for changes; Ctrl-C ends this");

    while (r >= 0 && !ferror(stdout)) {
        _cleanup_record_ cgsched_record *event = NULL;
        r = cgsched_events_next(events, -1, &event);
        if (r > 0)
            print_event(event, &filter, invocation->json);
        fflush(stdout);
    }
    cgsched_events_free(events);
    ids_clear(&filter.ids);
    return r < 0 ? client_error(invocation->client, r) : EXIT_SUCCESS;
}

static const FlagGroup events_flags = {
    .title = "Options",
    .flags =
        (const Flag[]){
            VALUED("state", 0, "S[,S]", KIND_CHOICE, "only changes to these states",
                   .choices = state_names, .local = true),
            {0},
        },
};

COMMAND(events) = {
    .name = "events",
    .section = SECTION_WATCH,
    .summary = "Print each change as it happens",
    .description = "It runs until it is interrupted, through restarts of the daemon. With --json, "
                   "each line is an object about one task.",
    .usage = "[IDS]",
    .operands = KIND_IDS,
    .max_operands = MANY,
    .groups = {&events_flags},
    .examples = {{"cgsched events --json --state failed | jq --unbuffered .id",
                  "the id of each task as it fails"}},
    .other_names = {"monitor", "subscribe"},
    .run = run_events,
};
