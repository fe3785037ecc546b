#include "daemon/exec/local/start.h"

#include "base/crash.h"
#include "base/file.h"
#include "daemon/exec/local/advance.h"
#include "daemon/exec/local/delay.h"
#include "daemon/exec/local/limits.h"
#include "daemon/exec/local/prefetch.h"
#include "daemon/exec/local/requests.h"
#include "daemon/exec/local/run.h"
#include "daemon/exec/local/user-cgroups.h"

int start_add_extra_fds(const Dict *fds, Dict *request, Descriptors *descriptors) {
    _cleanup_dict_ Dict positions = {0};
    DICT_FOREACH (entry, fds) {
        int r = descriptors_add_copy(descriptors, &positions, entry.key,
                                     (int)dict_entry_int(&entry, -1));
        if (r < 0)
            return r;
    }
    dict_add_dict(request, "fds", &positions);
    return 0;
}

static int add_streams(const StartRequest *start_request, Dict *request, Descriptors *descriptors) {
    Bytes input = start_request->spec->stdin_data;
    if (input.data) {
        int fd = memory_file("cgsched-stdin", input.data, input.size);
        if (fd < 0)
            return fd;
        descriptors_add(descriptors, request, KEEPER_FD_KEY(STDIN_FILENO), fd);
    }

    int r = 0;
    for (int i = 0; i < 3 && r >= 0; i++) {
        r = descriptors_add_copy(descriptors, request, KEEPER_FD_KEY(i), start_request->fds[i]);
        dict_add_string(request, KEEPER_PATH_KEY(i), start_request->paths[i]);
        dict_add_string(request, KEEPER_SPARE_KEY(i), start_request->spares[i]);
        if (start_request->paths_are_logs[i])
            dict_add_bool(request, KEEPER_LOG_KEY(i), true);
    }
    for (int i = 0; i < START_HELD && r >= 0; i++)
        r = descriptors_add_copy(descriptors, request, KEEPER_HELD_KEY(i), start_request->held[i]);
    if (start_request->terminal)
        dict_add_bool(request, "terminal", true);
    return r;
}

static void add_environment(const Run *run, const StartRequest *start_request, Dict *request) {
    const Gpus *gpus = run->local->config.gpus;
    _cleanup_buffer_ Buffer variables = {0};
    STRING_LIST_FOREACH (variable, string_list_of(&start_request->environ))
        if (!gpus_own_variable(gpus, variable))
            string_list_add(&variables, variable);
    gpus_add_environment(gpus, run->attempt->gpu_mask, run->local->confining, &variables);
    must(buffer_status(&variables));
    dict_add_list(request, "environ", string_list_of(&variables));
}

void start_add_command(const Run *run, const StartRequest *start_request, Dict *request) {
    dict_add_list(request, "argv", string_list_of(&start_request->argv));
    add_environment(run, start_request, request);
    dict_add_string(request, "cwd", start_request->cwd);
    dict_add_uint(request, "umask", start_request->spec->umask);
    dict_add_uint(request, "linger", start_request->spec->linger);
    if (start_request->spec->append)
        dict_add_bool(request, "append", true);
    if (start_request->spec->shared_output)
        dict_add_bool(request, "shared_output", true);
    if (start_request->script_path) {
        Bytes script = start_request->spec->script;
        dict_add_bytes(request, "script", script.data, script.size);
        dict_add_string(request, "script_path", start_request->script_path);
    }
    if (start_request->inheritance)
        inheritance_to_dict(start_request->inheritance, request);

    const Credentials *user = start_request->credentials;
    if (!user)
        return;
    dict_add_uint(request, "uid", user->uid);
    dict_add_uint(request, "gid", user->gid);
    dict_add_bytes(request, "groups", user->groups, user->n_groups * sizeof(gid_t));
}

static int request_start(Run *run, const StartRequest *start_request) {
    _cleanup_dict_ Dict request = {0};
    _cleanup_(descriptors_close) Descriptors descriptors = {0};
    dict_add_text(&request, "op", KEEPER_START);
    dict_add_text(&request, "name", run->name);
    if (run->user_cgroup)
        dict_add_text(&request, "cgroup", run->path);
    prefetch_add_to_request(run, &request);
    start_add_command(run, start_request, &request);

    int r = run->user_cgroup ? user_cgroup_prepare(run->user_cgroup) : 0;
    if (r < 0 || (r = tree_make(run_tree(run))) < 0 || (r = limits_set(run, &request)) < 0 ||
        (r = add_streams(start_request, &request, &descriptors)) < 0)
        return r;
    /* An outdated keeper does not know "fds", and accepts no more descriptors than it uses. */
    if (start_request->extra_fds && !run->local->connector.is_outdated &&
        (r = start_add_extra_fds(start_request->extra_fds, &request, &descriptors)) < 0)
        return r;
    crash_point("local-after-cgroup");
    return requests_queue_start(run->local, &request, &descriptors);
}

void start_attempt(Local *local, Attempt *attempt, const StartRequest *start_request) {
    AttemptName name = attempt_name(attempt);
    bool name_is_taken = run_find(local, name.text) != NULL; /* by a stray that is being removed */
    /* The handle is out of date if the keeper was replaced since prepare(). */
    bool fits_keeper = dict_has(&attempt->handle, "parent") == local->has_user_cgroups;
    if (!local->ready || !fits_keeper || name_is_taken || prefetch_is_unsupported(local, attempt)) {
        delay_start(local, attempt, name_is_taken ? EEXIST : ENOTCONN);
        return;
    }

    Run *run = run_new(local, attempt_path(attempt).text, PHASE_SENT);
    run->user_cgroup = user_cgroup_of(local, attempt);
    run->attempt = attempt;
    attempt->executor_data = run;
    int r = request_start(run, start_request);
    if (r >= 0) {
        run->known_to_keeper = true;
        attempt->start_sent = true;
        run->effects = attempt->paused ? EFFECT_FREEZE : 0;
        return;
    }
    run->exit = (Exit){.known = true, .failed_step = STEP_CGROUP, .cause = -r};
    run_enter(run, PHASE_DRAINING);
    run_advance(run);
}
