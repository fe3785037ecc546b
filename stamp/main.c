/* cgsched-stamp: tells whether a task's outputs are up to date. See protocol/stamp.h. */

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/credentials.h"
#include "base/file.h"
#include "protocol/stamp.h"
#include "stamp/links.h"
#include "stamp/stamp.h"

#define LARGEST_REQUEST ((size_t)256 << 20)

static bool is_complete(const Dict *request) {
    static const char *const keys[] = {"op", "stamps", "cwd", "attempt", "draft"};
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if (!dict_get_string(request, keys[i]))
            return false;
    return true;
}

static int become_user(const Dict *request) {
    DictEntry groups;
    if (!dict_find(request, "groups", &groups))
        return 0;
    _cleanup_free_ gid_t *aligned = xcalloc(groups.size + 1, 1);
    memcpy(aligned, groups.value, groups.size);
    return credentials_assume(&(Credentials){.uid = (uid_t)dict_get_uint(request, "uid", 0),
                                             .gid = (gid_t)dict_get_uint(request, "gid", 0),
                                             .groups = aligned,
                                             .n_groups = groups.size / sizeof(gid_t)});
}

/* Nothing may be checked until the daemon has locked the outputs under their real paths. */
static bool reply_if_links_differ(const Dict *request, Dict *reply) {
    _cleanup_buffer_ Buffer real = {0};
    const StringList locked = dict_get_list(request, STAMP_REAL_WRITES);
    links_resolve(dict_get_list(request, "writes"), &real);
    if (real.size == locked.size &&
        (real.size == 0 || memcmp(real.data, locked.data, real.size) == 0))
        return false;
    dict_add_bool(reply, "relock", true);
    dict_add_list(reply, STAMP_REAL_WRITES, string_list_of(&real));
    return true;
}

static int serve(const Dict *request, Dict *reply, Error *error) {
    const char *cwd = dict_get_string(request, "cwd");
    umask(077);
    if (streq(dict_get_string(request, "op"), STAMP_RECORD))
        return stamp_record(request, reply, error);
    if (chdir(cwd) < 0)
        return error_set_errno(error, errno, "cannot enter its folder '%s'", cwd);
    if (dict_get_bool(request, "may_relock") && reply_if_links_differ(request, reply))
        return 0;
    return stamp_check(request, reply, error);
}

int main(int argc, _unused_ char **argv) {
    _cleanup_buffer_ Buffer input = {0};
    Dict request;
    if (argc > 1 || isatty(STDIN_FILENO) ||
        fd_read_all(STDIN_FILENO, LARGEST_REQUEST, &input) < 0 ||
        dict_view(input.data, input.size, &request) < 0 || !is_complete(&request)) {
        fputs(STAMP_PROGRAM " is run by cgschedd, for tasks with --reads or --writes\n", stderr);
        return EXIT_FAILURE;
    }
    int r = become_user(&request);
    if (r < 0) {
        fprintf(stderr, "cannot change user: %s\n", strerror(-r));
        return EXIT_FAILURE;
    }
    /* The next daemon repeats the request, and must not meet this process at work. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return EXIT_FAILURE;
    if (getppid() != dict_get_int(&request, "parent", 0))
        raise(SIGKILL); /* the daemon died too early for the kernel to send it */

    _cleanup_dict_ Dict reply = {0};
    Error error;
    if (serve(&request, &reply, &error) < 0)
        dict_add_text(&reply, "error", error.message);
    must(dict_status(&reply));
    return fd_write_all(STDOUT_FILENO, reply.bytes.data, reply.bytes.size) < 0 ? EXIT_FAILURE
                                                                               : EXIT_SUCCESS;
}
