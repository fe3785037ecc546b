#include "cli/output/usage.h"

#include <grp.h>
#include <pwd.h>

#include "cli/output/csv.h"
#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/table.h"

typedef enum Unit {
    UNIT_COUNT,
    UNIT_HOURS,
    UNIT_SECONDS,
} Unit;

static const struct {
    const char *key;
    Unit unit;
    const char *title; /* NULL if the table leaves it out */
} figures[] = {
    {"tasks", UNIT_COUNT, "TASKS"},
    {"attempts", UNIT_COUNT, NULL},
    {"cpu_hours", UNIT_HOURS, "CPU-H"},
    {"cpu_hours_used", UNIT_HOURS, "USED"},
    {"gpu_hours", UNIT_HOURS, "GPU-H"},
    {"gpu_hours_used", UNIT_HOURS, "USED"},
    {"memory_gib_hours", UNIT_HOURS, "GIB-H"},
    {"memory_gib_hours_used", UNIT_HOURS, "USED"},
    {"mean_wait_seconds", UNIT_SECONDS, "MEAN WAIT"},
    {"longest_wait_seconds", UNIT_SECONDS, "LONGEST"},
};

typedef struct Row {
    char *name;
    const cgsched_record *record;
} Row;

typedef VECTOR(Row) Rows;

static void rows_clear(Rows *rows) {
    for (size_t i = 0; i < rows->n; i++)
        free(rows->items[i].name);
    VECTOR_CLEAR(rows);
}

/* A user or a group that has no name any more goes by its number. */
static char *name_of(const cgsched_record *row) {
    int64_t uid = cgsched_record_int(row, "uid", -1), gid = cgsched_record_int(row, "gid", -1);
    if (uid >= 0) {
        const struct passwd *user = getpwuid((uid_t)uid);
        return user ? xstrdup(user->pw_name) : xasprintf("%" PRId64, uid);
    }
    if (gid >= 0) {
        const struct group *group = getgrgid((gid_t)gid);
        return group ? xstrdup(group->gr_name) : xasprintf("%" PRId64, gid);
    }
    return xstrdup(cgsched_record_string(row, "queue") ?: "");
}

static int compare_rows(const void *a, const void *b) {
    return strverscmp(((const Row *)a)->name, ((const Row *)b)->name);
}

static Rows read_rows(const cgsched_record *reply) {
    Rows rows = {0};
    const cgsched_record *record;
    for (size_t i = 0; (record = cgsched_record_at(reply, "rows", i)); i++)
        VECTOR_PUSH(&rows, (Row){name_of(record), record});
    if (rows.n > 1)
        qsort(rows.items, rows.n, sizeof(Row), compare_rows);
    return rows;
}

static const char *grouping_of(const cgsched_record *reply) {
    return cgsched_record_string(reply, "by") ?: "user";
}

static void add_figure(Table *table, Unit unit, double value) {
    if (value < 0)
        table_add(table, COLOUR_DIM, "-");
    else if (unit == UNIT_SECONDS)
        table_add(table, COLOUR_NONE, format_seconds(value).text);
    else if (unit == UNIT_HOURS && value > 0 && value < 0.005)
        table_add(table, COLOUR_NONE, "<0.01");
    else
        table_addf(table, COLOUR_NONE, "%.*f", unit == UNIT_HOURS && value > 0 ? 2 : 0, value);
}

/* Most machines have no GPU to measure. */
static bool is_shown(const Rows *rows, size_t figure) {
    bool is_known = !streq(figures[figure].key, "gpu_hours_used");
    for (size_t i = 0; i < rows->n; i++)
        is_known |= cgsched_record_double(rows->items[i].record, figures[figure].key, -1) >= 0;
    return figures[figure].title && is_known;
}

void print_usage_table(const cgsched_record *reply) {
    _cleanup_(rows_clear) Rows rows = read_rows(reply);
    double since = cgsched_record_double(reply, "since", 0);
    fputs(rows.n > 0 ? "Usage" : "No usage", stdout);
    if (since > 0)
        printf(" from %s", format_moment(since).text);
    printf(" until %s\n", format_moment(cgsched_record_double(reply, "until", 0)).text);

    const char *by = grouping_of(reply);
    Column columns[1 + ELEMENTSOF(figures)] = {{.title = streq(by, "group")   ? "GROUP"
                                                         : streq(by, "queue") ? "QUEUE"
                                                                              : "USER",
                                                .shrinks = true}};
    _cleanup_table_ Table table = {.columns = columns, .n_columns = 1};
    for (size_t k = 0; k < ELEMENTSOF(figures); k++)
        if (is_shown(&rows, k))
            columns[table.n_columns++] = (Column){.title = figures[k].title, .right = true};

    for (size_t i = 0; i < rows.n; i++) {
        table_add(&table, COLOUR_NONE, rows.items[i].name);
        for (size_t k = 0; k < ELEMENTSOF(figures); k++)
            if (is_shown(&rows, k))
                add_figure(&table, figures[k].unit,
                           cgsched_record_double(rows.items[i].record, figures[k].key, -1));
    }
}

void print_usage_csv(const cgsched_record *reply) {
    static const int decimals[] = {[UNIT_COUNT] = 0, [UNIT_HOURS] = 6, [UNIT_SECONDS] = 3};
    _cleanup_(rows_clear) Rows rows = read_rows(reply);
    double since = cgsched_record_double(reply, "since", 0);
    fputs(grouping_of(reply), stdout);
    for (size_t k = 0; k < ELEMENTSOF(figures); k++)
        printf(",%s", figures[k].key);
    puts(",since,until");

    for (size_t i = 0; i < rows.n; i++) {
        csv_print_cell(rows.items[i].name, true, isatty(STDOUT_FILENO));
        for (size_t k = 0; k < ELEMENTSOF(figures); k++) {
            double value = cgsched_record_double(rows.items[i].record, figures[k].key, -1);
            putchar(',');
            if (value >= 0)
                printf("%.*f", decimals[figures[k].unit], value);
        }
        printf(",%s,%s\n", since > 0 ? format_moment(since).text : "",
               format_moment(cgsched_record_double(reply, "until", 0)).text);
    }
}

void print_usage_json(const cgsched_record *reply) {
    _cleanup_(rows_clear) Rows rows = read_rows(reply);
    json_t *array = json_array();
    for (size_t i = 0; i < rows.n; i++) {
        json_t *row = json_pack("{s:o}", grouping_of(reply), json_from_text(rows.items[i].name));
        json_object_update_missing_new(row, json_from_record(rows.items[i].record));
        for (size_t k = 0; k < ELEMENTSOF(figures); k++)
            json_fill(row, (const char *const[]){figures[k].key, NULL});
        json_array_append_new(array, row);
    }
    json_t *object = json_from_record(reply);
    json_object_set_new(object, "rows", array);
    json_print(object);
}
