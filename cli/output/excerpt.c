#include "cli/output/excerpt.h"

#include "base/text.h"
#include "cli/output/format.h"

/* Bounds the bytes read: an argument can be megabytes long, and combining marks take no columns. */
#define MOST_BYTES_A_COLUMN 8

char *text_excerpt(const char *text, size_t width) {
    _cleanup_buffer_ Buffer printable = {0}, fitted = {0};
    if (text)
        text_append_printable(&printable, text, strnlen(text, (width + 1) * MOST_BYTES_A_COLUMN));
    text_append_fitted(&fitted, buffer_string(&printable), width);
    return xstrdup(buffer_string(&fitted));
}

char *command_excerpt(const cgsched_record *task, size_t width) {
    _cleanup_buffer_ Buffer command = {0};
    format_command(task, &command);
    return text_excerpt(command.data, width);
}

char *title_excerpt(const cgsched_record *task, size_t width) {
    const char *name = cgsched_record_string(task, "name");
    return name && *name ? text_excerpt(name, width) : command_excerpt(task, width);
}
