/* The placeholders in a sweep's texts, and the values that they stand for in one row. */
#pragma once

#include "protocol/sweep.h"

/* The kinds up to PLACEHOLDER_POSITION stand for values of the row, and the others for numbers. */
typedef enum PlaceholderKind {
    PLACEHOLDER_COLUMN,   /* {NAME} */
    PLACEHOLDER_NAMELESS, /* {}: the values of the columns without a name */
    PLACEHOLDER_POSITION, /* {2} or {-1}: one of those values */
    PLACEHOLDER_INDEX,    /* {} in an array */
    PLACEHOLDER_NUMBER,   /* {#} */
    PLACEHOLDER_SLOT,     /* {%} */
} PlaceholderKind;

/* The part of a path that a placeholder takes. */
typedef enum Modifier {
    MODIFIER_NONE,
    MODIFIER_NO_EXTENSION, /* {.} */
    MODIFIER_BASENAME,     /* {/} */
    MODIFIER_DIRNAME,      /* {//} */
    MODIFIER_STEM,         /* {/.} */
    MODIFIER_COUNT,
} Modifier;

typedef struct Placeholder {
    PlaceholderKind kind;
    Modifier modifier;
    int number; /* a column from 0; or a position from 1, which counts from the end if negative */
} Placeholder;

/* The length of the placeholder at p, which points into text, or 0 if there is none. */
size_t placeholder_match(const Sweep *sweep, const char *text, const char *p, Placeholder *ret);
/* Whether a text has a placeholder of this kind. */
bool placeholder_is_used(const Sweep *sweep, const char *text, PlaceholderKind kind);
/* Whether it stands for more than one value in a full row. */
bool placeholder_is_list(const Sweep *sweep, Placeholder placeholder);
/* Sets the flag of each column that it takes values from. */
void placeholder_mark_columns(const Sweep *sweep, Placeholder placeholder, bool *columns);

/* One row of a sweep. Set the first two members; the others are filled in when they are needed. */
typedef struct SweepRow {
    const Sweep *sweep;
    uint64_t number;
    VECTOR(const char *) values, nameless;
    Buffer text;
} SweepRow;

void sweep_row_clear(SweepRow *row);
#define _cleanup_sweep_row_ _cleanup_(sweep_row_clear)

/* How many values it stands for. That is 0 for a position that a short last batch lacks. */
size_t placeholder_count(SweepRow *row, Placeholder placeholder);
/* One of them, from 0; past the last it is empty. It lasts until the next call. */
const char *placeholder_value(SweepRow *row, Placeholder placeholder, size_t i);
