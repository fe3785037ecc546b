/* One axis of a grid: NAME=A,B,1-5. */
#include "cli/args/rows.h"
#include "cli/output/message.h"

#define DIGITS "0123456789"

static bool take_digits(const char **cursor, uint64_t *ret) {
    size_t n = strspn(*cursor, DIGITS);
    *ret = strtoull(*cursor, NULL, 10);
    *cursor += n;
    return n > 0 && n < 19;
}

/* For a number that reads as a date, YYYYMMDD gives YYYYMM and YYYYMM gives YYYY. Otherwise 0. */
static uint64_t calendar_period(uint64_t number) {
    uint64_t year_month = number >= 10000000 ? number / 100 : number, month = year_month % 100;
    return year_month > 190000 && year_month < 210000 && month >= 1 && month <= 12 ? number / 100
                                                                                   : 0;
}

/* Returns 1 if the item is a range such as 1-5, 08-12 or 0-100:25, whose values it adds. */
static int add_range(Rows *rows, const char *item, Error *error) {
    const char *p = item;
    uint64_t first, last, step = 1;
    if (!take_digits(&p, &first) || *p != '-')
        return 0;
    int width = (int)(p++ - item), padding = *item == '0' ? width : 0;
    bool pads_differently = p[0] == '0' && (int)strspn(p, DIGITS) > width;
    if (!take_digits(&p, &last) || (*p == ':' && (p++, !take_digits(&p, &step))) || *p)
        return 0;

    if (last < first || step == 0)
        return error_set(error, ERROR_INVALID,
                         "the range '%s' has no values; if it is text, write its - as \\-", item);
    if (pads_differently)
        return error_set(error, ERROR_INVALID,
                         "only the end of the range '%s' has leading zeros: give them to its start "
                         "too; if it is text, write its - as \\-",
                         item);
    if (calendar_period(first) && calendar_period(last) &&
        calendar_period(first) != calendar_period(last))
        message("--grid: '%s' is every number between the two, not only those that are dates",
                item);

    int r = rows_check_size(rows->n + (last - first) / step + 1, 0, error);
    for (uint64_t value = first; r >= 0 && value <= last; value += step) {
        char digits[32];
        rows_add_value(rows, digits,
                       (size_t)snprintf(digits, sizeof(digits), "%0*" PRIu64, padding, value));
    }
    return r < 0 ? r : 1;
}

/* What follows a number such as -3, 0.5 or 1e-3; or NULL. */
static const char *skip_number(const char *p) {
    char *end;
    if (!p || !strspn(p + (*p == '-'), DIGITS))
        return NULL;
    (void)strtod(p, &end);
    return end - (end[-1] == '.');
}

/* Whether the item is a range in a form that is not supported: -5-5, 0.1-0.5:0.1, 1..5 or 1:5.
 * Beside other values, 16:9 is more likely a ratio. */
static bool looks_like_range(const char *item, bool is_alone) {
    const char *dots = strstr(item, ".."), *p = skip_number(item);
    if (p && dots && strspn(dots + 2, DIGITS "-"))
        return true;
    if (!p || !(*p == '-' || (*p == ':' && is_alone)))
        return false;
    p = skip_number(p + 1);
    if (p && *p == ':')
        p = skip_number(p + 1);
    return p && !*p;
}

static const char *find_warning(const char *item, bool is_first, bool is_last) {
    size_t size = strlen(item);
    if (looks_like_range(item, is_first && is_last))
        return "is one value: a range has whole numbers from 0 up, as in 1-5 or 0-100:25";
    if (size > 1 && (*item == ' ' || item[size - 1] == ' '))
        return "is passed on with its spaces";
    if (is_first && !is_last && size > 0 && strchr("[({", *item) && !strpbrk(item, "])}"))
        return "is passed on with its bracket: write the values without one, as in A,B,C";
    return NULL;
}

/* Reads up to the next comma. `item` gets the text as it is written, and `value` gets it with \,
 * and \- unescaped. */
static const char *take_item(const char *p, Buffer *item, Buffer *value) {
    const char *start = p;
    for (; *p && *p != ','; p++) {
        p += *p == '\\' && (p[1] == ',' || p[1] == '-');
        buffer_putc(value, *p);
    }
    buffer_append(item, start, (size_t)(p - start));
    return p;
}

static int compare_strings(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Ranges that overlap may be meant as text, such as the ages 10-20,20-30. */
static void warn_of_repeats(const Rows *rows) {
    _cleanup_free_ char **values = string_list_to_strv(string_list_of(&rows->values));
    if (!values)
        out_of_memory();
    qsort(values, rows->n, sizeof(*values), compare_strings);
    for (size_t i = 1; i < rows->n; i++)
        if (streq(values[i - 1], values[i])) {
            message("--grid: %s has the value '%s' more than once, and so repeats its tasks",
                    rows->columns.data, values[i]);
            return;
        }
}

int rows_from_axis(Rows *rows, const char *text, Error *error) {
    size_t name_size = strcspn(text, "={}"), n_items = 0;
    if (name_size == 0 || text[name_size] != '=' || !text[name_size + 1])
        return error_set(error, ERROR_INVALID, "'%s' is not NAME=VALUES, such as lr=0.1,0.01",
                         text);
    buffer_append(&rows->columns, text, name_size);
    buffer_putc(&rows->columns, '\0');
    rows->width = 1;

    const char *warning = NULL;
    for (const char *p = text + name_size; *p; n_items++) {
        _cleanup_buffer_ Buffer item = {0}, value = {0};
        if (!*++p)
            return error_set(error, ERROR_INVALID, "'%s' ends in a comma: leave out spaces", text);
        p = take_item(p, &item, &value);
        int r = add_range(rows, buffer_string(&item), error);
        if (r < 0)
            return r;
        if (r > 0)
            continue;
        rows_add_value(rows, value.data, value.size);
        if (!warning && (warning = find_warning(buffer_string(&item), n_items == 0, !*p)))
            message("--grid: '%s' %s", item.data, warning);
    }
    if (n_items > 1)
        warn_of_repeats(rows);
    return 0;
}
