/* jansson cannot read results as a whole: it refuses the NaN that Python writes for a run that
 * diverged, and integers past 64 bits, and it forgets how a number was spelled. So it only decodes
 * the strings that have escapes. */
#include "cli/results/flatten.h"

#include <jansson.h>

#include "base/alloc.h"
#include "base/text.h"

#define MOST_DEPTH 32
#define LONGEST_KEY 1024 /* with those of its parents, which are repeated for each member */

typedef struct Scanner {
    const char *p;
    Buffer key;
    Buffer *members; /* for each, a byte for its type, its key, a NUL, its text and a NUL */
    unsigned depth, n_arrays;
} Scanner;

static bool scan_value(Scanner *scanner);

/* Skips white space, and takes the character if it is next. */
static bool take(Scanner *scanner, char c) {
    while (*scanner->p == ' ' || *scanner->p == '\n' || *scanner->p == '\r' || *scanner->p == '\t')
        scanner->p++;
    if (*scanner->p != c)
        return false;
    scanner->p += c != '\0';
    return true;
}

/* Appends the string whose opening quote has been taken. */
static bool scan_string(Scanner *scanner, Buffer *out) {
    const char *start = scanner->p, *end = start;
    while (*(end += strcspn(end, "\"\\")) == '\\' && end[1])
        end += 2;
    if (*end != '"')
        return false;
    scanner->p = end + 1;

    size_t size = (size_t)(end - start);
    if (!memchr(start, '\\', size)) {
        buffer_append(out, start, size);
        return true;
    }
    json_t *string = json_loadb(start - 1, size + 2, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (string)
        text_append_utf8(out, json_string_value(string), json_string_length(string));
    else /* a lone surrogate, as Python writes for a file name that is not UTF-8 */
        buffer_append(out, start, size);
    json_decref(string);
    return true;
}

static void add_member(const Scanner *scanner, ValueType type, const char *text, size_t size) {
    if (scanner->n_arrays > 0)
        return;
    buffer_putc(scanner->members, (char)type);
    buffer_append(scanner->members, buffer_string(&scanner->key), scanner->key.size + 1);
    buffer_append(scanner->members, text, size);
    buffer_putc(scanner->members, '\0');
}

/* This and scan_array() begin after the opening bracket. */
static bool scan_object(Scanner *scanner) {
    size_t parent = scanner->key.size;
    if (take(scanner, '}'))
        return true;
    do {
        buffer_puts(&scanner->key, parent > 0 ? "." : "");
        if (!take(scanner, '"') || !scan_string(scanner, &scanner->key) ||
            scanner->key.size > LONGEST_KEY || !take(scanner, ':') || !scan_value(scanner))
            return false;
        buffer_truncate(&scanner->key, parent);
    } while (take(scanner, ','));
    return take(scanner, '}');
}

/* Appends valid JSON without its white space, so that its layout does not count. */
static void append_compact(Buffer *out, const char *start, const char *end) {
    bool in_string = false;
    for (const char *p = start; p < end; p++) {
        if (in_string || !strchr(" \t\r\n", *p))
            buffer_putc(out, *p);
        if (*p == '\\')
            buffer_putc(out, *++p);
        else
            in_string ^= *p == '"';
    }
}

static bool scan_array(Scanner *scanner) {
    const char *start = scanner->p - 1;
    scanner->n_arrays++;
    for (bool is_first = true; !take(scanner, ']'); is_first = false)
        if ((!is_first && !take(scanner, ',')) || !scan_value(scanner))
            return false;

    _cleanup_buffer_ Buffer text = {0};
    if (--scanner->n_arrays == 0)
        append_compact(&text, start, scanner->p);
    add_member(scanner, VALUE_STRING, buffer_string(&text), text.size);
    return true;
}

static bool scan_word(Scanner *scanner) {
    static const Value words[] = {
        {VALUE_BOOLEAN, "true"}, {VALUE_BOOLEAN, "false"},   {VALUE_NONE, "null"},
        {VALUE_NUMBER, "NaN"},   {VALUE_NUMBER, "Infinity"}, {VALUE_NUMBER, "-Infinity"},
    };
    ValueType type = VALUE_NUMBER;
    size_t size = json_number_length(scanner->p);
    for (size_t i = 0; size == 0 && i < ELEMENTSOF(words); i++)
        if (startswith(scanner->p, words[i].text)) {
            type = words[i].type;
            size = strlen(words[i].text);
        }
    add_member(scanner, type, scanner->p, type == VALUE_NONE ? 0 : size);
    scanner->p += size;
    return size > 0;
}

static bool scan_value(Scanner *scanner) {
    if (take(scanner, '"')) {
        _cleanup_buffer_ Buffer text = {0};
        bool is_valid = scan_string(scanner, &text);
        add_member(scanner, VALUE_STRING, buffer_string(&text), text.size);
        return is_valid;
    }
    bool is_object = take(scanner, '{');
    if (!is_object && !take(scanner, '['))
        return scan_word(scanner);

    bool is_valid =
        ++scanner->depth <= MOST_DEPTH && (is_object ? scan_object(scanner) : scan_array(scanner));
    scanner->depth--;
    return is_valid;
}

bool flatten_object(const char *text, Buffer *members) {
    Scanner scanner = {.p = text, .members = members};
    size_t size = members->size;
    bool is_valid = take(&scanner, '{') && scan_object(&scanner) && take(&scanner, '\0');
    must(buffer_status(members) ?: buffer_status(&scanner.key));
    if (!is_valid)
        buffer_truncate(members, size);
    buffer_clear(&scanner.key);
    return is_valid;
}

bool flatten_next(const Buffer *members, size_t *cursor, const char **ret_key, Value *ret_value) {
    if (*cursor == members->size)
        return false;
    const char *member = members->data + *cursor, *text = member + 1 + strlen(member + 1) + 1;
    *ret_key = member + 1;
    *ret_value = (Value){(ValueType)*member, text};
    *cursor = (size_t)(text - members->data) + strlen(text) + 1;
    return true;
}
