#include "cli/slurm/pmi.h"

#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <sys/socket.h>

#include "base/alloc.h"

#define LONGEST_REQUEST 4096

void pmi_init(Pmi *pmi, uint64_t n_ranks) {
    *pmi = (Pmi){.ranks = xcalloc(n_ranks, sizeof(PmiRank)), .n_ranks = n_ranks};
    for (uint64_t i = 0; i < n_ranks; i++)
        pmi->ranks[i].fd = -1;
}

void pmi_clear(Pmi *pmi) {
    for (uint64_t i = 0; i < pmi->n_ranks; i++) {
        safe_close(pmi->ranks[i].fd);
        buffer_clear(&pmi->ranks[i].request);
    }
    free(pmi->ranks);
    tdestroy(pmi->table, free);
}

int pmi_connect(Pmi *pmi, uint64_t rank) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pmi->ranks[rank].fd = ends[0];
    fcntl(ends[1], F_SETFD, 0);
    return ends[1];
}

void pmi_note_end(Pmi *pmi, uint64_t rank, bool has_failed) {
    pmi->has_failed |= has_failed && pmi->ranks[rank].is_active;
    pmi->n_ended++;
    closep(&pmi->ranks[rank].fd);
}

/* A rank waits for each answer, so its socket has room. */
_printf_(2, 3) static void answer(const PmiRank *rank, const char *format, ...) {
    _cleanup_buffer_ Buffer line = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&line, format, args);
    va_end(args);
    buffer_putc(&line, '\n');
    must(buffer_status(&line));
    send(rank->fd, line.data, line.size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The value after " NAME=", or "". */
static char *find_value(const char *line, const char *prefix) {
    const char *word = strstr(line, prefix), *value = word ? word + strlen(prefix) : "";
    return xasprintf("%.*s", (int)strcspn(value, " "), value);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(a, b);
}

static void put(Pmi *pmi, const PmiRank *rank, const char *line) {
    _cleanup_free_ char *key = find_value(line, " key="), *value = find_value(line, " value=");
    char *entry = xasprintf("%s%c%s", key, '\0', value);
    char **slot = tsearch(entry, &pmi->table, compare_keys);
    if (!slot)
        out_of_memory();
    if (*slot != entry)
        free(TAKE(*slot, entry));
    answer(rank, "cmd=put_result rc=0 msg=success");
}

static void get(const Pmi *pmi, const PmiRank *rank, const char *line) {
    _cleanup_free_ char *key = find_value(line, " key=");
    char *const *slot = tfind(key, &pmi->table, compare_keys);
    if (slot)
        answer(rank, "cmd=get_result rc=0 msg=success value=%s", *slot + strlen(key) + 1);
    else if (streq(key, "PMI_process_mapping")) /* all ranks are on node 0 */
        answer(rank, "cmd=get_result rc=0 msg=success value=(vector,(0,1,%" PRIu64 "))",
               pmi->n_ranks);
    else
        answer(rank, "cmd=get_result rc=-1 msg=no_such_key value=unknown");
}

static void enter_barrier(Pmi *pmi) {
    if (++pmi->n_at_barrier < pmi->n_ranks)
        return;
    pmi->n_at_barrier = 0;
    for (uint64_t i = 0; i < pmi->n_ranks; i++)
        answer(&pmi->ranks[i], "cmd=barrier_out");
}

static void note_abort(Pmi *pmi, const char *line) {
    _cleanup_free_ char *code = find_value(line, " exitcode=");
    pmi->abort_code = (int)(strtol(code, NULL, 10) & 0xff) ?: EXIT_FAILURE;
    pmi->has_failed = true;
}

/* Hanging up makes the rank fail, for a request such as spawn that is not served. */
static void handle(Pmi *pmi, PmiRank *rank, const char *line) {
    _cleanup_free_ char *command = find_value(line, "cmd=");
    if (streq(command, "init") && strstr(line, " pmi_version=1")) {
        rank->is_active = true;
        answer(rank, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
    } else if (streq(command, "finalize")) {
        rank->is_active = false;
        answer(rank, "cmd=finalize_ack");
    } else if (streq(command, "get_maxes"))
        answer(rank, "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=1024");
    else if (streq(command, "get_appnum"))
        answer(rank, "cmd=appnum appnum=0");
    else if (streq(command, "get_universe_size"))
        answer(rank, "cmd=universe_size size=%" PRIu64, pmi->n_ranks);
    else if (streq(command, "get_my_kvsname"))
        answer(rank, "cmd=my_kvsname kvsname=step_%d", (int)getpid());
    else if (streq(command, "put"))
        put(pmi, rank, line);
    else if (streq(command, "get"))
        get(pmi, rank, line);
    else if (streq(command, "barrier_in"))
        enter_barrier(pmi);
    else if (streq(command, "abort"))
        note_abort(pmi, line);
    else
        closep(&rank->fd);
}

static void read_requests(Pmi *pmi, PmiRank *rank) {
    char chunk[LONGEST_REQUEST];
    ssize_t size = recv(rank->fd, chunk, sizeof(chunk), MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN))
        closep(&rank->fd);
    for (ssize_t i = 0; i < size && rank->fd >= 0; i++) {
        if (chunk[i] == '\n') {
            handle(pmi, rank, buffer_string(&rank->request));
            buffer_truncate(&rank->request, 0);
        } else if (rank->request.size < LONGEST_REQUEST)
            buffer_putc(&rank->request, chunk[i]);
        else
            closep(&rank->fd);
    }
}

void pmi_prepare(const Pmi *pmi, struct pollfd *fds) {
    for (uint64_t i = 0; i < pmi->n_ranks; i++)
        fds[i] = (struct pollfd){.fd = pmi->ranks[i].fd, .events = POLLIN};
}

void pmi_pump(Pmi *pmi, const struct pollfd *fds) {
    for (uint64_t i = 0; i < pmi->n_ranks; i++)
        if (fds[i].revents)
            read_requests(pmi, &pmi->ranks[i]);
}
