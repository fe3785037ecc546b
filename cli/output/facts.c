#include "cli/output/facts.h"

#include "base/text.h"
#include "cli/output/format.h"

#define LABEL_WIDTH 10
#define MOST_RANGES 50

void fact(const char *label, const char *value) {
    _cleanup_buffer_ Buffer printable = {0};
    if (!value || !*value)
        return;
    text_append_printable(&printable, value, strlen(value));
    printf("%s%-*s%s %s\n", colour_on(STDOUT_FILENO, COLOUR_DIM), LABEL_WIDTH, label,
           colour_off(STDOUT_FILENO), buffer_string(&printable));
}

void factf(const char *label, const char *format, ...) {
    _cleanup_buffer_ Buffer value = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&value, format, args);
    va_end(args);
    fact(label, value.data);
}

void fact_take(const char *label, Buffer *value) {
    fact(label, value->data);
    buffer_clear(value);
}

void list_item(Buffer *list, const char *format, ...) {
    buffer_puts(list, list->size > 0 ? ", " : "");
    va_list args;
    va_start(args, format);
    buffer_vprintf(list, format, args);
    va_end(args);
}

void fact_of(const char *label, const cgsched_record *record, const char *key) {
    _cleanup_buffer_ Buffer value = {0};
    format_value(record, key, MOST_RANGES, &value);
    fact(label, value.data);
}
