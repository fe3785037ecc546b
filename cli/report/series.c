/* Adds the sampled series to the report's runs, as an array of numbers for each metric. */
#include "base/text.h"
#include "cli/report/report.h"

#define MOST_SERIES 5000 /* some 15 MB of the page */

static int compare_longest_first(const void *a, const void *b) {
    return CMP(entry_duration(b), entry_duration(a));
}

static void choose_longest(const Report *report, Ids *ids) {
    VECTOR(Entry) sampled = {0};
    for (size_t i = 0; i < report->entries.n; i++)
        if (entry_duration(&report->entries.items[i]) > 1)
            VECTOR_PUSH(&sampled, report->entries.items[i]);
    if (sampled.n > MOST_SERIES)
        qsort(sampled.items, sampled.n, sizeof(Entry), compare_longest_first);
    for (size_t i = 0; i < MIN(sampled.n, MOST_SERIES); i++)
        ids_add(ids, sampled.items[i].id);
    ids_normalize(ids);
    free(sampled.items);
}

static json_t *columns_of(const cgsched_record *task) {
    json_t *columns = json_object();
    const cgsched_record *first = cgsched_record_at(task, "series", 0), *point;
    const char *key;
    for (size_t k = 0; (key = cgsched_record_key(first, k)); k++) {
        if (streq(key, "seconds"))
            continue;
        json_t *values = json_array();
        for (size_t i = 0; (point = cgsched_record_at(task, "series", i)); i++)
            must(json_array_append_new(values, json_from_key(point, key)));
        must(json_object_set_new(columns, key, values));
    }
    return columns;
}

typedef struct Merge {
    json_t *runs; /* by id and attempt, like the tasks that are listed */
    size_t next;
} Merge;

static int add_series(const cgsched_record *task, void *userdata) {
    Merge *merge = userdata;
    json_int_t id = (json_int_t)task_id(task);
    for (json_t *run; (run = json_array_get(merge->runs, merge->next)); merge->next++) {
        json_int_t run_id = json_integer_value(json_object_get(run, "id"));
        if (run_id > id)
            break;
        if (run_id == id && cgsched_record_count(task, "series") > 0 &&
            json_integer_value(json_object_get(run, "attempt")) ==
                cgsched_record_int(task, "attempt", 0))
            must(json_object_set_new(run, "series", columns_of(task)));
    }
    return 0;
}

int report_add_series(const Report *report) {
    _cleanup_ids_ Ids ids = {0};
    choose_longest(report, &ids);
    if (ids.n == 0)
        return 0;

    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    options_add_ids(request, "ids", &ids);
    cgsched_options_set_strings(request, "fields",
                                (char *const[]){"id", "attempt", "series", NULL});
    int r = cgsched_list_each(report->client, request, add_series, &(Merge){report->runs, 0});
    return r == -ENOENT ? 0 : r; /* a task may have been cleaned meanwhile */
}
