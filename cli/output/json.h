/* JSON on stdout. Bytes that are not UTF-8 become U+FFFD, so that it is always valid. */
#pragma once

#include <jansson.h>

#include "cli/output/library.h"

json_t *json_from_bytes(const char *data, size_t size);
json_t *json_from_text(const char *text);
/* A whole number is written without a fraction. */
json_t *json_from_double(double value);
/* One key of a record: null if it is absent, and ids as the command line takes them ("3,7-9"). */
json_t *json_from_key(const cgsched_record *record, const char *key);
json_t *json_from_record(const cgsched_record *record);
/* A task's record, with null for each absent key that scripts can count on. */
json_t *json_from_task(const cgsched_record *task);
/* Adds null for each of the keys, which end in NULL, that the object lacks. */
void json_fill(json_t *object, const char *const *keys);

/* These print the value and free it. The first indents on a terminal; the second always prints one
 * line. */
void json_print(json_t *value);
void json_print_line(json_t *value);
/* Prints one string, without a newline. */
void json_print_text(const char *text);

/* An array that is printed an item at a time. Start from a zeroed one. */
typedef struct JsonStream {
    bool started;
} JsonStream;

void json_stream_add(JsonStream *stream, json_t *value);
/* The same for an item that the caller then prints. */
void json_stream_begin_item(JsonStream *stream);
void json_stream_end(JsonStream *stream);

/* These add an object that is too large to hold. Open it with its first members, which are freed.
 * For each further member, print the key, which must need no escaping, and then the value. */
void json_stream_open_object(JsonStream *stream, json_t *members);
void json_stream_key(const char *key);
void json_stream_close_object(void);

/* Begins a string of any length on stdout. What is written to the file is printed as
 * json_from_bytes() would give it, a piece at a time, and fclose() ends the string. */
FILE *json_string_open(void);

/* Prints the ids under a key as an array of numbers. */
void json_print_ids(const cgsched_record *record, const char *key);
/* Prints one array of a record; it is empty if the record lacks it. */
void json_print_array(const cgsched_record *record, const char *key);
