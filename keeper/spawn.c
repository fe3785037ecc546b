/* The child may only make system calls, so the parent does what needs memory. */

#include "keeper/spawn.h"

#include "cgroup/fork.h"
#include "keeper/session.h"

DEFINE_CLEANUP(Spawn *, spawn_free)

/* Returns what follows the NULL that ends them. */
static char **point_at(char **pointers, StringList list) {
    STRING_LIST_FOREACH (item, list)
        *pointers++ = (char *)item;
    *pointers = NULL;
    return pointers + 1;
}

static int prepare_command(Setup *setup) {
    StringList argv = dict_get_list(setup->request, "argv");
    StringList variables = dict_get_list(setup->request, "environ");
    setup->strings =
        calloc(string_list_count(argv) + string_list_count(variables) + 3, sizeof(char *));
    if (!setup->strings)
        return -ENOMEM;
    setup->argv = setup->strings + 1;
    setup->environ = point_at(setup->argv, argv);
    point_at(setup->environ, variables);
    return setup->argv[0] ? 0 : -EINVAL;
}

static int prepare_credentials(Setup *setup) {
    Credentials *credentials = &setup->credentials;
    credentials->uid = (uid_t)dict_get_int(setup->request, "uid", -1);
    credentials->gid = (gid_t)dict_get_int(setup->request, "gid", -1);
    /* To the kernel, -1 means to stay who the keeper is. */
    if (dict_has(setup->request, "uid") &&
        (credentials->uid == (uid_t)-1 || credentials->gid == (gid_t)-1))
        return -EINVAL;

    DictEntry groups;
    if (!dict_find(setup->request, "groups", &groups) || groups.size == 0)
        return 0;
    credentials->groups = malloc(groups.size);
    if (!credentials->groups)
        return -ENOMEM;
    memcpy(credentials->groups, groups.value, groups.size);
    credentials->n_groups = groups.size / sizeof(gid_t);
    return 0;
}

static int descriptor_at(const Descriptors *descriptors, uint64_t position) {
    return position < descriptors->n ? descriptors->fds[position] : -1;
}

static int prepare_descriptors(Setup *setup, const Descriptors *descriptors) {
    bool wants_terminal = dict_get_bool(setup->request, "terminal");
    setup->terminal_fd = -1;
    for (int i = 3; i-- > 0;) {
        setup->fds[i] =
            descriptor_at(descriptors, dict_get_uint(setup->request, KEEPER_FD_KEY(i), UINT64_MAX));
        if (wants_terminal && isatty(setup->fds[i]))
            setup->terminal_fd = setup->fds[i];
    }

    Dict extra = dict_get_dict(setup->request, "fds");
    if (extra.bytes.size == 0)
        return 0;
    setup->extra_fds = calloc(CHANNEL_MAX_FDS, sizeof(ExtraFd));
    if (!setup->extra_fds)
        return -ENOMEM;
    DICT_FOREACH (entry, &extra) {
        int fd = descriptor_at(descriptors, (uint64_t)dict_entry_int(&entry, -1));
        if (streq(entry.key, KEEPER_TTY_KEY))
            setup->terminal_fd = fd;
        else if (setup->n_extra_fds < CHANNEL_MAX_FDS)
            setup->extra_fds[setup->n_extra_fds++] =
                (ExtraFd){fd, (int)strtol(entry.key, NULL, 10)};
    }
    return 0;
}

void spawn_read_cores(Spawn *spawn, const Dict *message) {
    DictEntry cores;
    if (dict_find(message, "cores", &cores))
        memcpy(&spawn->setup.cores, cores.value, MIN(cores.size, sizeof(cpu_set_t)));
}

int spawn_new(const SetupContext *context, Message *start, Spawn **ret) {
    if (start->incomplete)
        return -EMFILE;
    _cleanup_(spawn_freep) Spawn *spawn = calloc(1, sizeof(Spawn));
    if (!spawn)
        return -ENOMEM;
    spawn->start.descriptors = TAKE(start->descriptors, (Descriptors){0});
    dict_assign(&spawn->start.dict, &start->dict);

    Setup *setup = &spawn->setup;
    *setup = (Setup){.context = *context, .request = &spawn->start.dict};
    spawn_read_cores(spawn, setup->request);

    int r;
    if ((r = dict_status(setup->request)) < 0 || (r = prepare_command(setup)) < 0 ||
        (r = prepare_credentials(setup)) < 0 ||
        (r = prepare_descriptors(setup, &spawn->start.descriptors)) < 0)
        return r;
    *ret = TAKE_PTR(spawn);
    return 0;
}

void spawn_free(Spawn *spawn) {
    if (!spawn)
        return;
    dict_clear(&spawn->start.dict);
    message_clear(&spawn->start);
    free(spawn->setup.strings);
    free(spawn->setup.extra_fds);
    free(spawn->setup.credentials.groups);
    free(spawn);
}

/* vfork lets the child use the keeper's memory until its exec. No process of another user may do
 * that, and a terminal needs two processes (session.h). */
static bool may_vfork(const Spawn *spawn) {
    static int possible = -1;
    if (possible < 0)
        possible = spawn->setup.context.proctrack->spawns_children && cgroup_can_vfork();
    return possible && !dict_has(spawn->setup.request, "uid") && spawn->setup.terminal_fd < 0;
}

static pid_t start_by_fork(int cgroup_fd, void *userdata) {
    Setup *setup = userdata;
    if (setup->terminal_fd >= 0)
        return session_start(setup, cgroup_fd);
    pid_t pid = cgroup_fork(cgroup_fd, NULL);
    if (pid == 0)
        setup_run(setup);
    return pid;
}

static void run_child(void *setup) {
    setup_run(setup);
}

/* A vfork waits for the exec, and so for as long as a path of the task hangs. */
void spawn_start(Spawn *spawn, int tree_fd, SpawnThreads *threads) {
    Setup *setup = &spawn->setup;
    setup->tree_fd = tree_fd;
    if (tree_fd < 0)
        spawn->pid = tree_fd;
    else if (may_vfork(spawn) && spawn_threads_leave(threads)) {
        spawn->pid = cgroup_vfork(tree_fd, run_child, setup, &spawn->pid);
        spawn_threads_return(threads);
    } else
        spawn->pid = tree_spawn(setup->context.proctrack, tree_fd,
                                &(Launch){start_by_fork, setup, setup->context.exits_fd});
    safe_close(tree_fd);
}
