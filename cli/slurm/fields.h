/* The fields that squeue, sacct, sinfo and scontrol print, and the formats that choose them. */
#pragma once

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/error.h"

/* Appends a field's value for a row, whose type each table of fields knows. */
typedef void FieldPrinter(const void *row, const char *argument, Buffer *out);

typedef struct Field {
    const char *name;    /* in any case; NULL for a field that only has a letter */
    char letter;         /* after a % */
    const char *title;   /* by default its name */
    int width;           /* for sacct; negative to align it left */
    FieldPrinter *print; /* NULL if it never has a value here */
    const char *argument;
    const char *if_empty; /* printed in place of no value */
    bool is_never_cut;    /* to its width */
    const char *keys[3];  /* those of a task's record that it needs, besides the usual ones */
} Field;

typedef struct FormatColumn {
    const Field *field; /* NULL for the text before the first field */
    int width;          /* 0 for as wide as each value */
    bool is_right;
    char *suffix;
} FormatColumn;

typedef struct Format {
    VECTOR(FormatColumn) columns;
    /* For sacct's layout: a value that is cut ends in '+', and the header is underlined. */
    bool is_ruled;
} Format;

void format_clear(Format *format);
#define _cleanup_format_ _cleanup_(format_clear)

/* Each parser takes a table of fields that ends in {0}. */
/* "%.18i %j", as -o of squeue and sinfo has it. */
int format_parse_letters(Format *format, const Field *fields, const char *text, Error *error);
/* "JobID:.10|,Name", as their -O has it. */
int format_parse_names(Format *format, const Field *fields, const char *text, Error *error);
/* "JobID,State%-20", as -o of sacct and sacctmgr has it. A name may be shortened. With a
 * `delimiter`, that parts the values and they have no width. */
int format_parse_list(Format *format, const Field *fields, const char *text, const char *delimiter,
                      bool delimiter_ends, Error *error);
/* "JobId={JobID} ...", in which scontrol's own layouts are written. */
void format_parse_template(Format *format, const Field *fields, const char *text);

const Field *field_find(const Field *fields, const char *name, char letter);
void field_append(const Field *field, const void *row, Buffer *out);

/* Appends a row's line, or with a NULL row the titles. Control characters in values are escaped. */
void format_append(const Format *format, const void *row, Buffer *out);
void format_print(const Format *format, const void *row);
void format_print_header(const Format *format);
