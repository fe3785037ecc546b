#include "base/log.h"

#include <stdio.h>
#include <time.h>

#include "base/text.h"

/* The journal adds the time itself, and reads a priority prefix. A log file gets the time
 * instead. */
static void append_prefix(Buffer *line, int priority) {
    if (getenv("JOURNAL_STREAM")) {
        buffer_printf(line, "<%d>", priority);
        return;
    }
    char stamp[32];
    struct tm parts;
    time_t now = time(NULL);
    strftime(stamp, sizeof(stamp), "%FT%TZ", gmtime_r(&now, &parts));
    buffer_printf(line, "%s %s: ", stamp, program_invocation_short_name);
}

void log_line(int priority, const char *format, ...) {
    _cleanup_buffer_ Buffer message = {0}, line = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&message, format, args);
    va_end(args);

    append_prefix(&line, priority);
    text_append_printable(&line, message.data, message.size);
    buffer_putc(&line, '\n');
    fputs(buffer_string(&line), stderr);
}
