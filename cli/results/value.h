/* A cell of the table of results. Its text is kept as it was spelled, so that no digit changes. */
#pragma once

#include "base/macro.h"

typedef enum ValueType {
    VALUE_NONE,
    VALUE_PLAIN, /* a parameter, or a result that is no JSON object: it may spell a number */
    VALUE_STRING,
    VALUE_NUMBER, /* also NaN, Infinity and -Infinity, as Python writes them in JSON */
    VALUE_BOOLEAN,
} ValueType;

typedef struct Value {
    ValueType type;
    const char *text; /* empty for VALUE_NONE */
} Value;

/* The length of the JSON number that the text begins with, or 0. */
size_t json_number_length(const char *text);
/* Whether it is a JSON number that says all that the text does, unlike the version 3.10, the code
 * 007 or an id of twenty digits. */
bool text_is_exact_number(const char *text);

/* The number that it spells, or NAN. */
long double value_number(Value value);
/* Whether it is missing, empty or "nan". These sort last and match no comparison. */
bool value_is_blank(Value value);
