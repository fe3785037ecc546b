/* The table of tasks' parameters, outcomes and results, for `cgsched results` and `report`. sheet.c
 * fills it, query.c picks and sorts its rows, and print.c prints it. */
#pragma once

#include "base/error.h"
#include "cli/output/library.h"
#include "cli/results/value.h"
#include "protocol/ids.h"

#define LIMIT_SHEET_COLUMNS 1000

/* Where a column's values come from. The columns are shown in this order. */
typedef enum Origin {
    ORIGIN_IDENTITY,
    ORIGIN_PARAMETER,
    ORIGIN_OUTCOME,
    ORIGIN_RESULT,
    ORIGIN_COUNT,
} Origin;

typedef struct SheetColumn {
    Origin origin;
    char *name;
    char *title;    /* the name, unless a column before it has that: "{name}" or "result.name" */
    bool is_filled; /* some row has a value in it */
    bool has_text;  /* some VALUE_PLAIN in it is no exact number, so that all of them are text */
} SheetColumn;

typedef struct SheetCell {
    size_t text; /* its offset in Sheet.texts */
    uint16_t column;
    uint8_t type;
} SheetCell;

/* Numbers of rows or of columns. */
typedef VECTOR(size_t) Indices;

typedef struct Sheet {
    VECTOR(SheetColumn) columns;
    Indices shown; /* the columns to show, in order */
    Indices rows;  /* the first cell of each; a row has cells only where it has values */
    VECTOR(SheetCell) cells;
    Buffer texts;

    uint64_t n_unfinished, n_unsuccessful;
    Ids malformed;   /* tasks whose result is shown as text, though it looks like an object */
    Ids too_large;   /* tasks whose result is neither a JSON object nor a short text */
    Ids unreadable;  /* tasks whose result is gone, damaged or another user's */
    TaskId overflow; /* the first task with more columns than the limit; or 0 */
} Sheet;

void sheet_clear(Sheet *sheet);
#define _cleanup_sheet_ _cleanup_(sheet_clear)

/* Fills a zeroed sheet. Returns a negative errno from the client. */
int sheet_gather(Sheet *sheet, cgsched_client *client, const cgsched_options *selection);

Value sheet_value(const Sheet *sheet, size_t row, size_t column);
/* All values of a row, by column. */
void sheet_row(const Sheet *sheet, size_t row, Value *values);

/* query.c */

/* Finds a column by its title, or as "{PARAMETER}" or "result.KEY". */
int sheet_find(const Sheet *sheet, const char *title, size_t *ret_column, Error *error);
/* Checks the form of a condition such as "lr=0.1" or "loss<2". */
int condition_check(const char *condition, Error *error);
/* Keeps the rows that meet the condition in `text`. */
int sheet_filter(const Sheet *sheet, const char *text, Indices *rows, Error *error);
/* Sorts numbers first, then text, and blanks last, also if `descending`. Equal rows keep their
 * order. */
void sheet_sort(const Sheet *sheet, size_t column, bool descending, Indices *rows);

/* print.c */

void sheet_print_table(const Sheet *sheet, const Indices *rows);
void sheet_print_csv(const Sheet *sheet, const Indices *rows);
void sheet_print_json(const Sheet *sheet, const Indices *rows);
