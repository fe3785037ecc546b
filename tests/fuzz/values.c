/* The parsers of one word or line, those of the kernel's texts, and the escaping of users' text. */

#include <signal.h>
#include <sys/prctl.h>

#include "base/process.h"
#include "base/text.h"
#include "cgroup/tree.h"
#include "cli/args/moment.h"
#include "cli/top/filter.h"
#include "daemon/core/spec.h"
#include "daemon/gpu/drm-client.h"
#include "daemon/query/select.h"
#include "protocol/location.h"
#include "protocol/warning-signal.h"
#include "tests/fuzz/fuzz.h"

static void parse_numbers(const char *text) {
    static int (*const parsers[])(const char *, uint64_t *, Error *) = {parse_milli, parse_size,
                                                                        parse_duration};
    uint64_t value, again;
    for (size_t i = 0; i < ELEMENTSOF(parsers); i++) {
        Error error = {0};
        if (parsers[i](text, &value, &error) < 0)
            assert(error.kind == ERROR_INVALID);
        else
            assert(value <= INT64_MAX && *format_size(value).text && *format_duration(value).text);
    }
    if (parse_milli(text, &value, NULL) >= 0)
        assert(parse_milli(format_milli(value).text, &again, NULL) >= 0 && again == value);

    if (parse_warning_signal(text, &value, NULL) >= 0)
        assert(warning_signal(value) < NSIG);

    parse_integer(text, &(int64_t){0}, &(Error){0});
    parse_boolean(text, &(bool){0}, &(Error){0});
    parse_moment(text, 1700000000 * USEC_PER_SEC, &value, &(Error){0});
    parse_past_moment(text, 1700000000 * USEC_PER_SEC, &value, &(Error){0});
}

static void parse_ids(const char *text) {
    _cleanup_ids_ Ids ids = {0}, again = {0};
    _cleanup_buffer_ Buffer shown = {0};
    if (ids_parse(&ids, text, &(Ids){.ranges = &(IdRange){3, 5}, .n = 1}, &(Error){0}) < 0)
        return;
    ids_normalize(&ids);
    ids_format(&ids, 0, &shown);
    assert(ids.n == 0 || ids_parse(&again, shown.data, NULL, NULL) >= 0);
    assert(again.n == ids.n && ids_count(&again) == ids_count(&ids));
}

static void parse_top_filter(const char *text) {
    _cleanup_(filter_clear) Filter filter;
    Error error = {0};
    assert(filter_parse(&filter, text, &error) < 0 ? *error.message : filter.states != 0);
}

/* As mountinfo, and as a file in fdinfo. */
static void parse_proc_files(const char *text) {
    _cleanup_buffer_ Buffer folder = {0};
    size_t mount_size;
    if (cgroup_folder_in(text, "/a/b", &folder, &mount_size) >= 0)
        assert(mount_size <= folder.size);
    DrmClient client;
    if (drm_client_parse(text, USEC_PER_SEC, &client))
        assert(client.memory == GPU_UNKNOWN || client.memory >= 0);
}

/* A process chooses its name, which stands among the numbers of /proc/PID/stat. */
static void parse_own_stat(const char *name) {
    ProcessStat stat;
    assert(prctl(PR_SET_NAME, name) == 0 && process_read_stat(getpid(), &stat) >= 0);
    assert(stat.parent == getppid() && !stat.is_stopped);
    assert(strncmp(stat.name, name, sizeof(stat.name) - 1) == 0);
}

static void escape(const char *text, size_t size) {
    _cleanup_buffer_ Buffer printable = {0}, utf8 = {0};
    text_append_utf8(&utf8, text, size);
    assert(utf8_is_valid(buffer_string(&utf8), utf8.size));

    text_append_printable(&printable, text, size);
    for (size_t at = 0, n; at < printable.size; at += n) {
        uint32_t code;
        n = utf8_decode(printable.data + at, printable.size - at, &code);
        assert(n > 0 && code >= ' ' && (code < 0x7f || code > 0x9f));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *text = fuzz_string(data, size), *name = NULL;
    const char *path;
    parse_numbers(text);
    parse_ids(text);
    parse_top_filter(text);
    parse_proc_files(text);
    parse_own_stat(text);
    parse_states(text, &(unsigned){0}, &(Error){0});
    parse_counted(text, &name, &(uint64_t){0}, &(Error){0});
    escape((const char *)data, size);
    size_t length = location_find_tasks(text, &path);
    assert(length == 0 || length <= strlen(path));
    return 0;
}
