/* Streams: tasks go out as the steps of Apply, one request at a time, and their ends come back
 * through Collect. */
#include <search.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/units.h"
#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"
#include "protocol/limits.h"

/* A request holds up the daemon's loop, and with it the calls that are running. */
#define MOST_STEPS 64
#define MOST_BYTES (256 << 10)

typedef struct Entry Entry;

/* An input: a task by its id, or an earlier entry that had no id yet. */
typedef struct Reference {
    TaskId id;
    Entry *entry;
} Reference;

struct Entry {
    cgsched_end end;
    unsigned refs; /* the stream's, and those of later entries */
    Link link;     /* in one of the stream's lists */
    bool is_referred_to, has_ended;

    /* Until it has an id. */
    Dict step;
    VECTOR(Reference) references;

    Dict report; /* what `end` points into */
};

/* A Collect. One that gives way to a later one may still bring ends. */
typedef struct Collection {
    Call *call;
    Link link;
} Collection;

struct cgsched_stream {
    cgsched_client *client;
    uint64_t driver;
    int64_t last_ticket;
    Link queued, sent, running, ended; /* of Entry */
    void *by_ticket, *by_id;           /* tsearch() trees; the second has those that are running */
    Entry *taken;

    Call *apply;     /* for the entries in `sent` */
    size_t n_singly; /* how many go one by one, to find which of them a request was refused for */
    Link collections;
    Ids unannounced;     /* running, but not known to the daemon as ours */
    unsigned connection; /* the one through which the others were announced */
};

static int compare_tickets(const void *a, const void *b) {
    return CMP(((const cgsched_end *)a)->ticket, ((const cgsched_end *)b)->ticket);
}

static int compare_ids(const void *a, const void *b) {
    return CMP(((const cgsched_end *)a)->id, ((const cgsched_end *)b)->id);
}

static Entry *find_ticket(const cgsched_stream *stream, int64_t ticket) {
    Entry **found = tfind(&(cgsched_end){.ticket = ticket}, &stream->by_ticket, compare_tickets);
    return found ? *found : NULL;
}

/* It has no references of its own by now: an entry is sent or refused before it is let go. */
static void entry_unref(Entry *entry) {
    if (!entry || --entry->refs > 0)
        return;
    dict_clear(&entry->report);
    free(entry);
}

static void entry_drop_request(Entry *entry) {
    for (size_t i = 0; i < entry->references.n; i++)
        entry_unref(entry->references.items[i].entry);
    VECTOR_CLEAR(&entry->references);
    dict_clear(&entry->step);
}

static void entry_move(Entry *entry, Link *list) {
    list_remove(&entry->link);
    list_append(list, &entry->link);
}

/* `report` has the keys of an end in the reply to Collect. */
static void entry_end(cgsched_stream *stream, Entry *entry, const Dict *report) {
    cgsched_end *end = &entry->end;
    DictEntry data;
    dict_assign(&entry->report, report);
    entry_drop_request(entry);
    entry->has_ended = true;
    entry_move(entry, &stream->ended);
    if (end->id > 0)
        tdelete(entry, &stream->by_id, compare_ids);
    if (dict_status(report) < 0 || dict_status(&entry->report) < 0) {
        end->error = error_kind_name(ERROR_FAILED);
        end->message = "there is no memory to hold the task's end";
        return;
    }

    report = &entry->report;
    end->cause = dict_get_uint(report, "cause", 0);
    end->error = dict_get_string(report, "error");
    end->message = dict_get_string(report, "message");
    end->reason = dict_get_string(report, "reason");
    end->size = dict_get_uint(report, "size", 0);
    if (dict_find(report, "data", &data)) {
        end->data = data.value;
        end->size = data.size;
    } else if (end->size == 0)
        end->data = "";
}

static void entry_fail(cgsched_stream *stream, Entry *entry, ErrorKind kind, const char *message) {
    _cleanup_dict_ Dict report = {0};
    dict_add_text(&report, "error", error_kind_name(kind));
    dict_add_text(&report, "message", startswith(message, "step 1: ") ?: message);
    entry_end(stream, entry, &report);
}

static void fail_all(cgsched_stream *stream, Link *entries, const Error *error) {
    LIST_FOREACH (entry, entries, Entry, link)
        entry_fail(stream, entry, error->kind, error->message);
}

int cgsched_stream_new(cgsched_client *client, uint64_t driver, cgsched_stream **ret) {
    if (client->stream)
        return error_set(&client->error, ERROR_CONFLICT, "the client has a stream already");
    cgsched_stream *stream = calloc(1, sizeof(*stream));
    if (!stream)
        return client_no_memory(client);
    stream->client = client;
    stream->driver = driver;
    Link *lists[] = {&stream->queued, &stream->sent, &stream->running, &stream->ended,
                     &stream->collections};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        list_init(lists[i]);
    *ret = client->stream = stream;
    return 0;
}

static void collection_free(Collection *collection) {
    list_remove(&collection->link);
    call_free(collection->call);
    free(collection);
}

static void keep_node(_unused_ void *entry) {
}

void cgsched_stream_free(cgsched_stream *stream) {
    if (!stream)
        return;
    tdestroy(stream->by_ticket, keep_node);
    tdestroy(stream->by_id, keep_node);
    Link *lists[] = {&stream->queued, &stream->sent, &stream->running, &stream->ended};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        LIST_DRAIN (entry, lists[i], Entry, link) {
            entry_drop_request(entry);
            entry_unref(entry);
        }
    entry_unref(stream->taken);
    LIST_FOREACH (collection, &stream->collections, Collection, link)
        collection_free(collection);
    call_free(stream->apply);
    ids_clear(&stream->unannounced);
    stream->client->stream = NULL;
    free(stream);
}

static int add_reference(cgsched_stream *stream, Entry *entry, int64_t number) {
    Entry *earlier = number < 0 && number > INT64_MIN ? find_ticket(stream, -number) : NULL;
    if (number <= 0 && !earlier)
        return error_set(&stream->client->error, ERROR_INVALID,
                         "%" PRId64 " is neither an id nor minus a ticket that is outstanding",
                         number);
    if (array_reserve(&entry->references.items, &entry->references.capacity,
                      entry->references.n + 1, sizeof(Reference)) < 0)
        return client_no_memory(stream->client);
    entry->references.items[entry->references.n++] = (Reference){(TaskId)number, earlier};
    if (earlier) {
        earlier->refs++;
        earlier->is_referred_to = true;
    }
    return 0;
}

static int entry_fill(cgsched_stream *stream, Entry *entry, const cgsched_options *options,
                      const void *payload, size_t size) {
    /* With any of these it would not be exactly one task of its own. */
    static const char *const refused[] = {"array", "rows", "key", "label", "op"};
    Error *error = &stream->client->error;
    int r = options_to_dict(options, &entry->step, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < ELEMENTSOF(refused); i++)
        if (dict_has(&entry->step, refused[i]))
            return error_set(error, ERROR_INVALID, "a stream does not take the option '%s'",
                             refused[i]);
    if (size > LIMIT_CALL_BYTES)
        return error_set(error, ERROR_LIMIT,
                         "the payload is larger than %s: put it, and pass it as an input",
                         format_size(LIMIT_CALL_BYTES).text);
    if (payload)
        dict_add_bytes(&entry->step, "payload", payload, size);
    return dict_status(&entry->step) < 0 ? client_no_memory(stream->client) : 0;
}

/* Inputs that are in the same request go by their labels. Returns false if one was refused. */
static bool add_inputs(const Entry *entry, Dict *step) {
    _cleanup_buffer_ Buffer text = {0};
    for (size_t i = 0; i < entry->references.n; i++) {
        const Reference *reference = &entry->references.items[i];
        const Entry *earlier = reference->entry;
        if (!earlier || earlier->end.id > 0)
            buffer_printf(&text, "%" PRIu64 ",", earlier ? earlier->end.id : reference->id);
        else if (!earlier->has_ended)
            buffer_printf(&text, "t%" PRId64 ",", earlier->end.ticket);
        else
            return false;
    }
    if (text.size > 0)
        dict_add_bytes(step, "input", text.data, text.size - 1);
    step->bytes.failed |= text.failed;
    return true;
}

static bool add_step(const Entry *entry, Dict *steps) {
    if (entry->references.n == 0 && !entry->is_referred_to) {
        dict_push(steps, &entry->step);
        return true;
    }

    _cleanup_dict_ Dict step = {0};
    char label[32];
    dict_assign(&step, &entry->step);
    snprintf(label, sizeof(label), "t%" PRId64, entry->end.ticket);
    dict_add_text(&step, "label", label);
    if (!add_inputs(entry, &step))
        return false;
    dict_push(steps, &step);
    return true;
}

static void send_queued(cgsched_stream *stream) {
    _cleanup_dict_ Dict steps = {0}, request = {0};
    size_t n = 0, most = stream->n_singly > 0 ? 1 : MOST_STEPS;
    LIST_FOREACH (entry, &stream->queued, Entry, link) {
        if (n == most || (n > 0 && steps.bytes.size + entry->step.bytes.size > MOST_BYTES))
            break;
        stream->n_singly -= stream->n_singly > 0;
        if (!add_step(entry, &steps)) {
            entry_fail(stream, entry, ERROR_TASK_FAILED, "one of its inputs was refused");
            continue;
        }
        entry_move(entry, &stream->sent);
        n++;
    }
    if (n == 0)
        return;

    cgsched_client *client = stream->client;
    dict_add_array(&request, "steps", &steps);
    if (stream->driver > 0) {
        dict_add_uint(&request, "driver", stream->driver);
        dict_add_bool(&request, "no-sync", true);
    }
    if ((dict_status(&request) < 0
             ? client_no_memory(client)
             : call_new(client, "Apply", CALL_TOKEN | CALL_WAKES, &request, &stream->apply)) >= 0)
        return;
    fail_all(stream, &stream->sent, &client->error);
    fail_all(stream, &stream->queued, &client->error);
    client->wake_caller = true;
}

int64_t cgsched_stream_submit(cgsched_stream *stream, const cgsched_options *options,
                              const void *payload, size_t size, const int64_t *inputs,
                              size_t n_inputs) {
    Entry *entry = calloc(1, sizeof(*entry));
    if (!entry)
        return client_no_memory(stream->client);
    *entry = (Entry){.end.ticket = stream->last_ticket + 1, .refs = 1};

    int r = entry_fill(stream, entry, options, payload, size);
    for (size_t i = 0; r >= 0 && i < n_inputs; i++)
        r = add_reference(stream, entry, inputs[i]);
    if (r >= 0 && !tsearch(entry, &stream->by_ticket, compare_tickets))
        r = client_no_memory(stream->client);
    if (r < 0) {
        entry_drop_request(entry);
        entry_unref(entry);
        return r;
    }

    list_append(&stream->queued, &entry->link);
    if (!stream->apply) {
        send_queued(stream);
        stream->client->wake_caller |= !list_is_empty(&stream->ended);
        connection_advance(stream->client);
    }
    return ++stream->last_ticket;
}

static void take_ids(cgsched_stream *stream, const Dict *reply) {
    const Dict steps = dict_get_dict(reply, "steps");
    DictEntry cursor = {0};
    LIST_FOREACH (entry, &stream->sent, Entry, link) {
        _cleanup_ids_ Ids ids = {0};
        const Dict step = dict_next(&steps, &cursor) ? dict_entry_dict(&cursor) : (Dict){0};
        dict_get_ids(&step, "ids", &ids);
        entry->end.id = ids.n > 0 ? ids.ranges[0].first : 0;
        if (ids.n == 0 || !tsearch(entry, &stream->by_id, compare_ids)) {
            entry_fail(stream, entry, ERROR_FAILED, "there is no memory to follow the task");
            continue;
        }
        ids_add(&stream->unannounced, entry->end.id);
        entry_drop_request(entry);
        entry_move(entry, &stream->running);
    }
}

/* A request is refused as a whole, but only the task that is to blame may fail. */
static void finish_apply(cgsched_stream *stream) {
    _cleanup_(call_freep) Call *call = TAKE_PTR(stream->apply);
    const Error *error = &stream->client->error;
    int r = call_outcome(call, stream->client);
    size_t n = 0;
    LIST_FOREACH (entry, &stream->sent, Entry, link)
        n++;

    if (r >= 0)
        take_ids(stream, record_dict(call->reply));
    else if (n > 1 && startswith(error->message, "step ")) {
        stream->n_singly = n;
        list_splice_front(&stream->queued, &stream->sent);
    } else
        fail_all(stream, &stream->sent, error);
    if (r == -ERROR_UNREACHABLE)
        fail_all(stream, &stream->queued, error);
}

static void finish_collect(cgsched_stream *stream, const Call *call) {
    if (call_outcome(call, stream->client) < 0) {
        fail_all(stream, &stream->running, &stream->client->error);
        return;
    }
    const Dict ends = dict_get_dict(record_dict(call->reply), "ends");
    DICT_FOREACH (item, &ends) {
        const Dict report = dict_entry_dict(&item);
        Entry **found = tfind(&(cgsched_end){.id = dict_get_uint(&report, "id", 0)}, &stream->by_id,
                              compare_ids);
        if (found) /* after a restart, an end may come twice */
            entry_end(stream, *found, &report);
    }
}

static bool send_collect(cgsched_stream *stream) {
    cgsched_client *client = stream->client;
    _cleanup_ids_ Ids ids = TAKE(stream->unannounced, (Ids){0});
    if (TAKE(stream->connection, client->connections) != client->connections) {
        ids.n = 0;
        LIST_FOREACH (entry, &stream->running, Entry, link)
            ids_add(&ids, entry->end.id);
    }
    if (list_is_empty(&stream->running) || (ids.n == 0 && !list_is_empty(&stream->collections)))
        return false;

    _cleanup_dict_ Dict request = {0};
    if (ids.n > 0)
        dict_add_ids(&request, "ids", &ids);
    Collection *collection = calloc(1, sizeof(*collection));
    if (!collection || ids.failed || dict_status(&request) < 0 ||
        call_new(client, "Collect", CALL_WAITS, &request, &collection->call) < 0) {
        free(collection);
        (void)client_no_memory(client);
        fail_all(stream, &stream->running, &client->error);
        return false;
    }
    list_append(&stream->collections, &collection->link);
    return true;
}

bool stream_advance(cgsched_stream *stream) {
    if (!stream)
        return false;
    if (stream->apply && stream->apply->done)
        finish_apply(stream);
    LIST_FOREACH (collection, &stream->collections, Collection, link)
        if (collection->call->done) {
            finish_collect(stream, collection->call);
            collection_free(collection);
        }

    bool has_sent = send_collect(stream);
    if (stream->apply)
        return has_sent;
    send_queued(stream);
    return has_sent || stream->apply;
}

uint64_t cgsched_stream_id(cgsched_stream *stream, int64_t ticket) {
    const Entry *entry = find_ticket(stream, ticket);
    return entry ? entry->end.id : 0;
}

const cgsched_end *cgsched_stream_next(cgsched_stream *stream) {
    entry_unref(stream->taken);
    stream->taken = LIST_POP(&stream->ended, Entry, link);
    if (!stream->taken)
        return NULL;
    tdelete(stream->taken, &stream->by_ticket, compare_tickets);
    return &stream->taken->end;
}
