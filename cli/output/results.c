#include "cli/output/results.h"

#include "cli/output/format.h"
#include "cli/output/json.h"
#include "cli/output/message.h"

/* A larger result is read a piece at a time: mapped pages would count as this process's memory. */
#define CHUNK (128 << 10)

typedef struct Printer {
    bool as_json, as_lines;
    JsonStream stream;
} Printer;

/* These return the last byte, which is 0 for an empty result, or a negative errno. */
static int print_mapped(cgsched_result *result, FILE *out) {
    const void *data;
    size_t size = cgsched_result_size(result);
    int r = cgsched_result_map(result, &data);
    if (r < 0)
        return r;

    fwrite(data, 1, size, out);
    return size > 0 ? ((const unsigned char *)data)[size - 1] : 0;
}

static int print_in_pieces(cgsched_result *result, FILE *out) {
    _cleanup_free_ unsigned char *chunk = xcalloc(1, CHUNK);
    int fd = cgsched_result_fd(result), last = 0;
    if (fd < 0)
        return fd;
    for (uint64_t at = 0; at < cgsched_result_size(result) && !ferror(out);) {
        ssize_t n = pread(fd, chunk, CHUNK, (off_t)at);
        if (n <= 0)
            return n < 0 ? -errno : -ENODATA;
        fwrite(chunk, 1, (size_t)n, out);
        last = chunk[n - 1];
        at += (uint64_t)n;
    }
    return last;
}

static int print_bytes(cgsched_result *result, FILE *out) {
    return cgsched_result_size(result) <= CHUNK ? print_mapped(result, out)
                                                : print_in_pieces(result, out);
}

static int print_as_json(cgsched_result *result, JsonStream *stream) {
    json_stream_open_object(stream,
                            json_pack("{s:I,s:I,s:s}", "id", (json_int_t)cgsched_result_id(result),
                                      "size", (json_int_t)cgsched_result_size(result), "checksum",
                                      cgsched_result_checksum(result)));
    json_stream_key("data");
    FILE *string = json_string_open();
    int r = print_bytes(result, string);
    fclose(string);
    json_stream_close_object();
    return r;
}

/* Returns an exit code. */
static int print_result(cgsched_result *given, void *userdata) {
    _cleanup_(cgsched_result_freep) cgsched_result *result = given;
    Printer *printer = userdata;
    int last =
        printer->as_json ? print_as_json(result, &printer->stream) : print_bytes(result, stdout);
    if (last < 0) {
        message("cannot read the result of task %" PRIu64 ": %s", cgsched_result_id(result),
                strerror(-last));
        return EXIT_BROKEN;
    }
    if (printer->as_lines && !printer->as_json && last != '\n')
        putchar('\n');
    /* Flush now, as the next result may be hours away. */
    return fflush(stdout) != 0 || ferror(stdout) ? output_error(errno) : EXIT_SUCCESS;
}

int print_results(cgsched_client *client, const cgsched_options *selection, bool as_json,
                  bool as_lines) {
    Printer printer = {.as_json = as_json, .as_lines = as_lines};
    int r = cgsched_fetch_each(client, selection, print_result, &printer);
    if (printer.as_json && (r == 0 || printer.stream.started))
        json_stream_end(&printer.stream);
    return r < 0 ? client_error(client, r) : r;
}
