/* Picks and sorts the rows of a sheet. */
#include <math.h>
#include <strings.h>

#include "base/text.h"
#include "cli/output/facts.h"
#include "cli/output/message.h"
#include "cli/results/sheet.h"

#define MOST_TITLES_LISTED 30

/* Whether `title` names the column by its origin, which works also where no other has its name. */
static bool is_qualified_name(const SheetColumn *column, const char *title) {
    _cleanup_free_ char *qualified =
        xasprintf(column->origin == ORIGIN_RESULT ? "result.%s" : "{%s}", column->name);
    return (column->origin == ORIGIN_RESULT || column->origin == ORIGIN_PARAMETER) &&
           streq(title, qualified);
}

static void mention_namesakes(const Sheet *sheet, const SheetColumn *found) {
    for (size_t i = 0; i < sheet->shown.n; i++) {
        const SheetColumn *other = &sheet->columns.items[sheet->shown.items[i]];
        if (other != found && streq(other->name, found->title))
            message("'%s' is taken as the task's %s; the %s of that name is '%s'", found->title,
                    found->origin == ORIGIN_PARAMETER ? "parameter" : "own",
                    other->origin == ORIGIN_PARAMETER ? "parameter" : "result", other->title);
    }
}

int sheet_find(const Sheet *sheet, const char *title, size_t *ret_column, Error *error) {
    const SheetColumn *columns = sheet->columns.items;
    for (*ret_column = 0; *ret_column < sheet->columns.n; ++*ret_column)
        if (streq_or_null(columns[*ret_column].title, title)) {
            mention_namesakes(sheet, &columns[*ret_column]);
            return 0;
        }
    for (*ret_column = 0; *ret_column < sheet->columns.n; ++*ret_column)
        if (is_qualified_name(&columns[*ret_column], title))
            return 0;

    _cleanup_buffer_ Buffer all = {0};
    Suggestion suggestion = {.word = title};
    for (size_t i = 0; i < sheet->shown.n; i++) {
        const char *other = columns[sheet->shown.items[i]].title;
        suggestion_consider(&suggestion, other);
        if (i <= MOST_TITLES_LISTED)
            list_item(&all, "%s", i < MOST_TITLES_LISTED ? other : "...");
    }
    if (suggestion.best)
        return error_set(error, ERROR_INVALID, "there is no column '%s': did you mean '%s'?", title,
                         suggestion.best);
    return error_set(error, ERROR_INVALID, "there is no column '%s': the table has %s", title,
                     buffer_string(&all));
}

/* How a value can stand to that of a condition. */
enum {
    IS_LESS = 1 << 0,
    IS_EQUAL = 1 << 1,
    IS_GREATER = 1 << 2,
    IS_UNORDERED = 1 << 3, /* one is blank, or only one is a number */
};

/* The longer ones come first. */
static const struct {
    const char *text;
    unsigned accepts;
} operators[] = {
    {"!=", IS_LESS | IS_GREATER | IS_UNORDERED},
    {"<=", IS_LESS | IS_EQUAL},
    {">=", IS_GREATER | IS_EQUAL},
    {"==", IS_EQUAL},
    {"=", IS_EQUAL},
    {"<", IS_LESS},
    {">", IS_GREATER},
};

typedef struct Condition {
    char *title;
    unsigned accepts;
    Value value;
    long double number;
    bool by_spelling; /* equal numbers that are spelled differently are unequal */
} Condition;

static void condition_clear(Condition *condition) {
    free(condition->title);
}

static int condition_parse(Condition *condition, const char *text, Error *error) {
    for (const char *p = text; *p; p++)
        for (size_t i = 0; i < ELEMENTSOF(operators); i++) {
            const char *value = startswith(p, operators[i].text);
            if (!value)
                continue;
            if (p == text || (*value && strchr("<>", *value)))
                return error_set(error, ERROR_INVALID,
                                 "'%s' is not KEY, one of = != < <= > >=, and a value", text);
            while (p > text && p[-1] == ' ')
                p--;
            *condition = (Condition){.title = xasprintf("%.*s", (int)(p - text), text),
                                     .accepts = operators[i].accepts,
                                     .value = {VALUE_PLAIN, value + strspn(value, " ")}};
            return 0;
        }
    return error_set(error, ERROR_INVALID,
                     "'%s' is not a condition such as 'lr=0.1' or 'loss<2'\n"
                     "put it in quotes, or the shell takes < and > as its own",
                     text);
}

int condition_check(const char *condition, Error *error) {
    _cleanup_(condition_clear) Condition parsed = {0};
    return condition_parse(&parsed, condition, error);
}

static unsigned relate(Value value, const Condition *condition) {
    if (streq(value.text, condition->value.text) ||
        (value.type == VALUE_BOOLEAN && strcasecmp(value.text, condition->value.text) == 0))
        return IS_EQUAL;
    long double number = value_number(value);
    if (value_is_blank(value) || value_is_blank(condition->value) ||
        !isnan(number) != !isnan(condition->number))
        return IS_UNORDERED;

    int order = isnan(number) ? strverscmp(value.text, condition->value.text)
                              : CMP(number, condition->number);
    if (order == 0)
        return condition->by_spelling && value.type != VALUE_NUMBER ? IS_UNORDERED : IS_EQUAL;
    return order < 0 ? IS_LESS : IS_GREATER;
}

static bool column_has(const Sheet *sheet, size_t column, const char *text) {
    for (size_t row = 0; row < sheet->rows.n; row++)
        if (streq(sheet_value(sheet, row, column).text, text))
            return true;
    return false;
}

/* Takes the quotes off a value that is written as in SQL or pandas. */
static void unquote(char *text) {
    size_t size = strlen(text);
    if (size < 2 || !strchr("'\"", *text) || strchr(text + 1, *text) != text + size - 1)
        return;
    memmove(text, text + 1, size - 2);
    text[size - 2] = '\0';
}

int sheet_filter(const Sheet *sheet, const char *text, Indices *rows, Error *error) {
    _cleanup_(condition_clear) Condition condition = {0};
    size_t column, n = 0;
    int r = condition_parse(&condition, text, error);
    if (r < 0 || (r = sheet_find(sheet, condition.title, &column, error)) < 0)
        return r;

    _cleanup_free_ char *value = xstrdup(condition.value.text);
    if (!column_has(sheet, column, value))
        unquote(value);
    condition.value.text = value;
    condition.number = value_number(condition.value);
    bool is_present = column_has(sheet, column, value);
    if (!is_present && strpbrk(value, "=<>,"))
        message("--where: '%s' is taken as one value; give --where once for each condition", value);

    /* lr=0.001 finds 1e-3, but python=3.10 must not find 3.1 where both are values. */
    bool tests_equality = !(condition.accepts & IS_LESS) == !(condition.accepts & IS_GREATER);
    condition.by_spelling = tests_equality && is_present;

    for (size_t i = 0; i < rows->n; i++)
        if (relate(sheet_value(sheet, rows->items[i], column), &condition) & condition.accepts)
            rows->items[n++] = rows->items[i];
    rows->n = n;
    return 0;
}

typedef struct SortKey {
    long double number;
    const char *text;
    size_t row, position;
    enum {
        RANK_NUMBER,
        RANK_TEXT,
        RANK_BLANK
    } rank;
} SortKey;

static int compare_keys(const void *left, const void *right, void *descending) {
    const SortKey *a = left, *b = right;
    if (a->rank != b->rank)
        return CMP(a->rank, b->rank);
    int order = a->rank == RANK_NUMBER ? CMP(a->number, b->number)
                : a->rank == RANK_TEXT ? strverscmp(a->text, b->text)
                                       : 0;
    return (*(bool *)descending ? -order : order) ?: CMP(a->position, b->position);
}

void sheet_sort(const Sheet *sheet, size_t column, bool descending, Indices *rows) {
    _cleanup_free_ SortKey *keys = xcalloc(rows->n + 1, sizeof(SortKey));
    for (size_t i = 0; i < rows->n; i++) {
        Value value = sheet_value(sheet, rows->items[i], column);
        long double number = value_number(value);
        keys[i] = (SortKey){number, value.text, rows->items[i], i,
                            !isnan(number)          ? RANK_NUMBER
                            : value_is_blank(value) ? RANK_BLANK
                                                    : RANK_TEXT};
    }
    qsort_r(keys, rows->n, sizeof(SortKey), compare_keys, &descending);
    for (size_t i = 0; i < rows->n; i++)
        rows->items[i] = keys[i].row;
}
