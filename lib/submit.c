/* Submits tasks, adding the calling process's environment, folder and umask to the request. Drivers
 * are here too. */
#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"
#include "protocol/limits.h"
#include "protocol/pattern.h"

/* Beyond this, a sweep's values are cheaper in a memory file than in the message. */
#define INLINE_ROWS_BYTES (16 << 10)

static const char *const stream_keys[] = {"stdin", "stdout", "stderr"};

/* umask() can only read the mask by changing it, which other threads would see. So a program with
 * threads reads /proc instead, which is far slower. */
static void add_umask(Dict *request) {
    if (process_is_single_threaded()) {
        mode_t mask = umask(S_IRWXG | S_IRWXO);
        umask(mask);
        dict_add_int(request, "umask", mask);
        return;
    }

    _cleanup_close_ int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    char head[256] = "";
    const char *line = read(fd, head, sizeof(head) - 1) > 0 ? strstr(head, "\nUmask:") : NULL;
    if (line)
        dict_add_int(request, "umask", strtol(line + strlen("\nUmask:"), NULL, 8));
}

static int add_cwd(Dict *request, Error *error) {
    const char *given = dict_get_string(request, "cwd");
    if (given && *given == '/')
        return 0;

    _cleanup_free_ char *cwd = getcwd(NULL, 0);
    if (!cwd)
        return error_set(error, ERROR_INVALID,
                         "cannot use the current folder: %s\n"
                         "change to one that exists, or name it in full with --cwd",
                         errno == ENOENT ? "it has been deleted" : strerror(errno));

    /* "folder" tells the scheduler not to replace placeholders within the current folder's path. */
    if ((strchr(cwd, '{') || dict_has(request, "replace")) && !dict_has(request, "folder"))
        dict_add_string(request, "folder", cwd);

    _cleanup_buffer_ Buffer path = {0};
    buffer_puts(&path, cwd);
    if (given && *given)
        buffer_printf(&path, "%s%s", streq(cwd, "/") ? "" : "/", given);
    dict_remove(request, "cwd");
    dict_add_string(request, "cwd", buffer_string(&path));
    request->bytes.failed |= path.failed;
    return 0;
}

/* The scheduler sets the task's PWD to its real folder. If the caller's PWD names that folder
 * through a symbolic link, pass it on instead, as a shell would. */
static void keep_logical_folder(Dict *request) {
    const char *inherited = getenv("PWD"), *cwd = dict_get_string(request, "cwd");
    if (!inherited || !cwd || streq(inherited, cwd))
        return;
    _cleanup_free_ char *logical = get_current_dir_name();
    if (!logical || !streq(logical, inherited) || strchr(logical, '{'))
        return;
    const char *marker = dict_get_string(request, "replace");
    if (marker && strstr(logical, marker))
        return;

    _cleanup_buffer_ Buffer env = {0};
    StringList given = dict_get_list(request, "env");
    buffer_puts(&env, "PWD=");
    string_list_add(&env, logical);
    buffer_append(&env, given.data, given.size);
    dict_remove(request, "env");
    dict_add_list(request, "env", string_list_of(&env));
    request->bytes.failed |= env.failed;
}

/* The name for %u in output files. The client looks it up, as a slow directory server would block
 * the daemon. */
static void add_user_name(Dict *request) {
    if (dict_has(request, "user-name") ||
        !(pattern_uses(dict_get_string(request, "output"), "u") ||
          pattern_uses(dict_get_string(request, "error"), "u") || dict_has(request, "env-pattern")))
        return;
    struct passwd entry, *found = NULL;
    char strings[4096];
    if (getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found) == 0 && found)
        dict_add_string(request, "user-name", found->pw_name);
}

static int add_process_context(Dict *request, Error *error) {
    if (!dict_has(request, "umask"))
        add_umask(request);
    add_user_name(request);
    bool stays =
        !dict_has(request, "cwd") && !dict_has(request, "environ") && !dict_has(request, "steps");
    int r = add_cwd(request, error);
    if (stays)
        keep_logical_folder(request);
    if (!dict_has(request, "environ"))
        dict_add_strv(request, "environ", environ ?: (char *[]){NULL});
    return r;
}

static void add_driver(const cgsched_client *client, Dict *request) {
    const char *inherited = secure_getenv("CGSCHED_DRIVER");
    int64_t driver = (int64_t)client->driver;
    if (driver == 0 && inherited && parse_integer(inherited, &driver, NULL) < 0)
        return;
    if (driver > 0 && !dict_has(request, "driver"))
        dict_add_int(request, "driver", driver);
}

static int move_rows_to_file(Dict *request, int *ret_fd, Error *error) {
    StringList rows = dict_get_list(request, "rows");
    if (rows.size <= INLINE_ROWS_BYTES)
        return 0;
    int fd = memory_file("cgsched-rows", rows.data, rows.size);
    if (fd < 0)
        return error_set_errno(error, fd, "cannot hold the sweep's values");
    dict_remove(request, "rows");
    dict_add_fd(request, "rows-fd", fd);
    *ret_fd = fd;
    return 0;
}

static void pass_on_warnings(cgsched_client *client, const cgsched_record *reply) {
    for (const char *const *warning = cgsched_record_strings(reply, "warnings");
         warning && *warning; warning++)
        client_notify(client, *warning);
}

static int start_work(cgsched_client *client, const char *method, Dict *request,
                      cgsched_record **ret) {
    _cleanup_close_ int rows_fd = -1;
    bool is_call = streq(method, "Submit") && dict_has(request, "actor");
    int r = move_rows_to_file(request, &rows_fd, &client->error);
    if (r < 0 || (!is_call && (r = add_process_context(request, &client->error)) < 0))
        return r;
    add_driver(client, request);
    _cleanup_record_ cgsched_record *reply = NULL;
    r = client_call(client, method, CALL_TOKEN, request, &reply);
    if (r < 0)
        return r;
    pass_on_warnings(client, reply);
    if (ret)
        *ret = TAKE_PTR(reply);
    return r;
}

static int start_work_with(cgsched_client *client, const char *method,
                           const cgsched_options *options, cgsched_record **ret) {
    _cleanup_dict_ Dict request = {0};
    int r = options_to_dict(options, &request, &client->error);
    return r < 0 ? r : start_work(client, method, &request, ret);
}

int cgsched_submit(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {
    return start_work_with(client, "Submit", options, ret);
}

int cgsched_apply(cgsched_client *client, const cgsched_options *options, cgsched_record **ret) {
    return start_work_with(client, "Apply", options, ret);
}

int cgsched_actor_start(cgsched_client *client, const cgsched_options *options,
                        cgsched_record **ret) {
    return start_work_with(client, "StartActor", options, ret);
}

static int submit_for_id(cgsched_client *client, Dict *request, uint64_t *ret_id) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = start_work(client, "Submit", request, &reply);
    if (r < 0)
        return r;

    size_t n;
    const cgsched_range *ids = cgsched_record_ids(reply, "ids", &n);
    if (n == 0)
        return error_set(&client->error, ERROR_INVALID, "a dry run makes no task");
    *ret_id = ids[0].first;
    return 0;
}

int cgsched_submit_one(cgsched_client *client, const cgsched_options *options, uint64_t *ret_id) {
    _cleanup_dict_ Dict request = {0};
    int r = options_to_dict(options, &request, &client->error);
    return r < 0 ? r : submit_for_id(client, &request, ret_id);
}

/* Adds the descriptors that a child would inherit: all that are not close-on-exec, besides the
 * standard three. */
static int add_inherited_fds(cgsched_client *client, Dict *attach) {
    _cleanup_dict_ Dict fds = {0};
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return error_set_errno(&client->error, errno, "cannot list the open descriptors");
    size_t n = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && n++ < LIMIT_INHERITED_FDS)
            dict_add_fd(&fds, entry->d_name, fd);
    }
    closedir(folder);

    if (n > LIMIT_INHERITED_FDS)
        client_notify(client, "too many descriptors are open: the task inherits only the lowest");
    if (n > 0)
        dict_add_dict(attach, "fds", &fds);
    attach->bytes.failed |= fds.bytes.failed;
    return 0;
}

int client_add_descriptors(cgsched_client *client, Dict *request, Dict *attach) {
    for (int i = 0; i < (int)ELEMENTSOF(stream_keys); i++)
        dict_add_fd(attach, stream_keys[i], (int)dict_get_int(request, stream_keys[i], i));
    if (dict_has(request, "tty"))
        dict_add_fd(attach, "tty", (int)dict_get_int(request, "tty", -1));
    int r = dict_get_bool(request, "inherit-fds") ? add_inherited_fds(client, attach) : 0;
    dict_remove(request, "inherit-fds");
    dict_update(request, attach);
    return r;
}

int cgsched_run(cgsched_client *client, const cgsched_options *options, uint64_t *ret_id,
                cgsched_future **ret_future) {
    _cleanup_dict_ Dict request = {0}, attach = {0}, wait = {0};
    int r = options_to_dict(options, &request, &client->error);
    if (r < 0 || (r = client_add_descriptors(client, &request, &attach)) < 0)
        return r;
    dict_remove(&request, "foreground");
    dict_add_bool(&request, "foreground", true);
    uint64_t id = 0;
    r = submit_for_id(client, &request, &id);
    if (r < 0)
        return r;

    dict_add_uint(&attach, "id", id);
    dict_add_uint(&wait, "ids", id);
    *ret_id = id;
    return future_new_with(client, &wait, "Attach", &attach, ret_future);
}

int cgsched_call(cgsched_client *client, const char *actor, const void *data, size_t size,
                 cgsched_result **ret) {
    _cleanup_dict_ Dict request = {0};
    uint64_t id = 0;
    dict_add_string(&request, "actor", actor);
    dict_add_bytes(&request, "payload", data, size);
    int r = submit_for_id(client, &request, &id);
    return r < 0 ? r : cgsched_fetch(client, id, ret);
}

int cgsched_driver_begin(cgsched_client *client, uint64_t *ret_driver) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = client->driver > 0 ? 0 : client_call(client, "BeginDriver", 0, NULL, &reply);
    if (r < 0)
        return r;
    client->driver = (uint64_t)cgsched_record_int(reply, "driver", (int64_t)client->driver);
    if (ret_driver)
        *ret_driver = client->driver;
    return 0;
}

int cgsched_driver_end(cgsched_client *client, cgsched_record **ret) {
    if (client->driver == 0)
        return error_set(&client->error, ERROR_INVALID, "this client is not a driver");
    _cleanup_dict_ Dict request = {0};
    dict_add_uint(&request, "driver", TAKE(client->driver, 0));
    return client_call(client, "EndDriver", CALL_IF_NEEDED, &request, ret);
}
