#include "protocol/ids.h"
#include "protocol/limits.h"

#include <ctype.h>

#include "base/alloc.h"

#define SEPARATORS ", \t\r\n"

void ids_clear(Ids *ids) {
    free(ids->ranges);
    *ids = (Ids){0};
}

void ids_add_range(Ids *ids, TaskId first, TaskId last) {
    assert(first <= last && last <= TASK_ID_MAX);
    if (ids->n > 0 && ids->ranges[ids->n - 1].last + 1 == first)
        ids->ranges[ids->n - 1].last = last;
    else if (array_reserve(&ids->ranges, &ids->capacity, ids->n + 1, sizeof(IdRange)) < 0)
        ids->failed = true;
    else
        ids->ranges[ids->n++] = (IdRange){first, last};
}

void ids_add_all(Ids *ids, const Ids *more) {
    for (size_t i = 0; i < more->n; i++)
        ids_add_range(ids, more->ranges[i].first, more->ranges[i].last);
}

static int compare_ranges(const void *a, const void *b) {
    return CMP(((const IdRange *)a)->first, ((const IdRange *)b)->first);
}

void ids_normalize(Ids *ids) {
    if (ids->n < 2)
        return;
    qsort(ids->ranges, ids->n, sizeof(IdRange), compare_ranges);

    IdRange *kept = ids->ranges;
    for (size_t i = 1; i < ids->n; i++) {
        if (ids->ranges[i].first <= kept->last + 1)
            kept->last = MAX(kept->last, ids->ranges[i].last);
        else
            *++kept = ids->ranges[i];
    }
    ids->n = (size_t)(kept - ids->ranges) + 1;
}

size_t ids_position(const Ids *ids, TaskId id) {
    size_t low = 0, high = ids->n;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ids->ranges[middle].last < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool ids_overlap(const Ids *ids, IdRange range) {
    size_t at = ids_position(ids, range.first);
    return at < ids->n && ids->ranges[at].first <= range.last;
}

bool ids_contains(const Ids *ids, TaskId id) {
    return ids_overlap(ids, (IdRange){id, id});
}

bool ids_next_range(const Ids *ids, TaskId from, bool reverse, IdRange *ret) {
    size_t at = ids_position(ids, from);
    if (reverse && (at == ids->n || ids->ranges[at].first > from))
        at--;
    if (at >= ids->n)
        return false;
    *ret = range_intersect(ids->ranges[at],
                           reverse ? (IdRange){0, from} : (IdRange){from, TASK_ID_MAX});
    return true;
}

void ids_add_within(Ids *out, const Ids *ids, IdRange range) {
    for (size_t i = ids_position(ids, range.first); i < ids->n; i++) {
        IdRange part = range_intersect(ids->ranges[i], range);
        if (part.first > part.last)
            return;
        ids_add_range(out, part.first, part.last);
    }
}

void ids_add_except(Ids *out, const Ids *ids, const Ids *excluded) {
    for (size_t i = 0; i < ids->n; i++) {
        IdRange rest = ids->ranges[i];
        for (size_t k = ids_position(excluded, rest.first);
             k < excluded->n && excluded->ranges[k].first <= rest.last; k++) {
            if (rest.first < excluded->ranges[k].first)
                ids_add_range(out, rest.first, excluded->ranges[k].first - 1);
            rest.first = excluded->ranges[k].last + 1;
        }
        if (rest.first <= rest.last)
            ids_add_range(out, rest.first, rest.last);
    }
}

uint64_t ids_count(const Ids *ids) {
    uint64_t count = 0;
    for (size_t i = 0; i < ids->n; i++)
        count = saturating_add(count, ids->ranges[i].last - ids->ranges[i].first + 1);
    return count;
}

static bool take_id(const char **cursor, TaskId *ret) {
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end;
    *ret = strtoull(*cursor, &end, 10);
    *cursor = end;
    return *ret >= 1 && *ret <= TASK_ID_MAX;
}

int ids_check_room(const Ids *ids, Error *error) {
    if (ids->n <= LIMIT_EDGES)
        return 0;
    return error_set(error, ERROR_LIMIT, "%zu ranges of ids are too many: the limit is %d", ids->n,
                     LIMIT_EDGES);
}

static int parse_word(Ids *ids, const char *word, int length, const Ids *last, Error *error) {
    if (length == 4 && startswith(word, "last")) {
        if (!last || last->n == 0)
            return error_set(error, ERROR_NO_SUCH_TASK, "'last' names nothing: no task submitted");
        int r = ids_check_room(ids, error);
        if (r >= 0)
            ids_add_all(ids, last);
        return r;
    }

    const char *p = word;
    IdRange range = {0};
    bool valid = take_id(&p, &range.first);
    range.last = range.first;
    if (valid && *p == '-') {
        p++;
        valid = take_id(&p, &range.last);
    }
    if (!valid || p != word + length)
        return error_set(error, ERROR_INVALID,
                         "'%.*s' is not a task id: write 7, 7-106, 3,5 or last", length, word);
    if (range.last < range.first)
        return error_set(error, ERROR_INVALID,
                         "the range '%.*s' runs backwards: write %" PRIu64 "-%" PRIu64, length,
                         word, range.last, range.first);
    ids_add_range(ids, range.first, range.last);
    return 0;
}

int ids_parse(Ids *ids, const char *text, const Ids *last, Error *error) {
    const char *p = text + strspn(text, SEPARATORS);
    if (!*p)
        return error_set(error, ERROR_INVALID, "'%s' is not a task id: it is empty", text);

    while (*p) {
        size_t length = strcspn(p, SEPARATORS);
        int r = parse_word(ids, p, (int)MIN(length, INT_MAX), last, error);
        if (r < 0)
            return r;
        p += length + strspn(p + length, SEPARATORS);
    }
    return ids->failed ? error_set_errno(error, ENOMEM, "cannot hold the ids") : 0;
}

void ids_format(const Ids *ids, size_t max_ranges, Buffer *out) {
    for (size_t i = 0; i < ids->n; i++) {
        if (i > 0 && i == max_ranges) {
            buffer_puts(out, ",...");
            return;
        }
        buffer_printf(out, "%s%" PRIu64, i > 0 ? "," : "", ids->ranges[i].first);
        if (ids->ranges[i].last > ids->ranges[i].first)
            buffer_printf(out, "-%" PRIu64, ids->ranges[i].last);
    }
}
