#include "cli/output/message.h"

#include <termios.h>

#include "base/text.h"

const char *message_prefix = "cgsched: ";
static int first_output_errno;

/* A terminal that `run` has made raw does not add a carriage return to a newline. */
static const char *line_end(void) {
    struct termios modes;
    return tcgetattr(STDERR_FILENO, &modes) == 0 && !(modes.c_oflag & OPOST) ? "\r\n" : "\n";
}

_printf_(1, 0) static void print_message(const char *format, va_list args) {
    _cleanup_buffer_ Buffer text = {0}, out = {0};
    buffer_vprintf(&text, format, args);

    const char *line = buffer_string(&text);
    do {
        size_t length = strcspn(line, "\n");
        buffer_puts(&out, out.size == 0 ? message_prefix : "  ");
        text_append_printable(&out, line, length);
        buffer_puts(&out, line_end());
        line += length + strspn(line + length, "\n ");
    } while (*line);

    fflush(stdout);
    fputs(buffer_string(&out), stderr);
}

void message(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message(format, args);
    va_end(args);
}

void message_notice(const char *text, _unused_ void *userdata) {
    message("%s", text);
}

int usage_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message(format, args);
    va_end(args);
    return EXIT_USAGE;
}

int client_error(const cgsched_client *client, int r) {
    const char *name = cgsched_error_name(client);
    message("%s", *name ? cgsched_error_message(client) : strerror(-r));

    switch (error_kind_from_name(name)) {
    case ERROR_TIMEOUT:
        return EXIT_TIMEOUT;
    case ERROR_TASK_FAILED:
    case ERROR_CANCELLED:
    case ERROR_RESULT_GONE:
    case ERROR_HALTED:
        return EXIT_TASK_FAILED;
    case ERROR_FAILED:
    case ERROR_STOPPED:
    case ERROR_UNREACHABLE:
        return EXIT_BROKEN;
    default:
        return EXIT_USAGE;
    }
}

bool output_has_failed(void) {
    if (ferror(stdout) && first_output_errno == 0)
        first_output_errno = errno;
    return ferror(stdout);
}

int output_error(int cause) {
    clearerr(stdout);
    message("cannot write the output: %s", strerror(first_output_errno ?: abs(cause) ?: EIO));
    return EXIT_BROKEN;
}
