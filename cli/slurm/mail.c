/* --mail-type, through the program `mail`. Mail about a job's end is sent by the scheduler's
 * "notify", and mail about its start by three lines before its script. */
#include "base/text.h"
#include "cli/output/format.h"
#include "cli/slurm/job-request.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"

typedef enum MailEvent {
    MAIL_BEGIN = 1 << 0,
    MAIL_END = 1 << 1,
    MAIL_FAIL = 1 << 2,
    MAIL_REQUEUE = 1 << 3,
} MailEvent;

static int read_events(JobRequest *job, const SlurmCall *call, unsigned *events, Error *error) {
    static const struct {
        const char *name;
        unsigned events;
    } types[] = {
        {"BEGIN", MAIL_BEGIN},
        {"END", MAIL_END},
        {"FAIL", MAIL_FAIL},
        {"REQUEUE", MAIL_REQUEUE},
        {"ALL", MAIL_BEGIN | MAIL_END | MAIL_FAIL | MAIL_REQUEUE},
        {"TIME_LIMIT", MAIL_FAIL},
        {"INVALID_DEPEND", MAIL_FAIL},
        {"TIME_LIMIT_50", 0},
        {"TIME_LIMIT_80", 0},
        {"TIME_LIMIT_90", 0},
        {"ARRAY_TASKS", 0},
        {"STAGE_OUT", 0},
    };
    _cleanup_free_ char *list = slurm_values(call, "mail-type");
    ITEM_FOREACH (name, list ?: "", ",") {
        size_t i = 0;
        while (i < ELEMENTSOF(types) && strcasecmp(types[i].name, name) != 0)
            i++;
        if (strcasecmp(name, "NONE") == 0)
            *events = 0;
        else if (i == ELEMENTSOF(types))
            return error_set(error, ERROR_INVALID,
                             "--mail-type: '%s' is not NONE, BEGIN, END, FAIL, REQUEUE or ALL",
                             name);
        else if (types[i].events == 0)
            string_list_printf(&job->notes, "--mail-type=%s has no effect", name);
        else
            *events |= types[i].events;
    }
    return 0;
}

static void append_sacct(Buffer *line) {
    _cleanup_free_ char *sacct = xasprintf("%s/sacct", machine_command_folder() ?: "");
    text_append_shell_word(line, sacct);
}

/* Appends a shell command that mails sacct's row of the job $id, with $event in the subject. */
static void append_sending(const char *program, const char *address, Buffer *line) {
    append_sacct(line);
    buffer_puts(line, " -X -j \"$id\" -o JobID%-16,State%-16,ExitCode,Start,Elapsed | ");
    text_append_shell_word(line, program);
    buffer_puts(line, " -s \"Slurm Job_id=$id Name=$SLURM_JOB_NAME $event\" ");
    text_append_shell_word(line, address);
}

static void add_notification(JobRequest *job, unsigned events, const char *sending) {
    _cleanup_free_ char *line = xasprintf(
        "id=${CGSCHED_IDS##*-}; case $CGSCHED_STATE in done) %s ;; failed) event=Failed ;; "
        "*) event=Cancelled ;; esac; %s",
        events & MAIL_END ? "event=Ended" : "exit", sending);
    cgsched_options_set(job->options, "notify", line);
}

/* The third line cuts all three off the attempt's copy of the script, and runs what is left. Of an
 * array, only the first element sends mail. The scheduler hears of a start a moment late, and the
 * mail waits for that, so that it does not call the job pending. */
static void add_preamble(JobRequest *job, unsigned events, const char *sending) {
    _cleanup_buffer_ Buffer sacct = {0};
    append_sacct(&sacct);
    buffer_printf(&job->preamble,
                  "#!/bin/sh\n"
                  "(id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}; case $SLURM_RESTART_COUNT in '') %s "
                  ";; *) %s ;; esac; "
                  "[ \"$SLURM_ARRAY_TASK_ID\" = \"$SLURM_ARRAY_TASK_MIN\" ] || exit; "
                  "while [ \"$(%s -nXP -j \"$id${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}\" "
                  "-o State)\" = PENDING ]; do command -p sleep 0.05; done; "
                  "%s) </dev/null >/dev/null 2>&1\n"
                  "command -p sed -i 1,3d \"$0\" && exec \"$0\" \"$@\"; exit\n",
                  events & MAIL_BEGIN ? "event=Began" : "exit",
                  events & MAIL_REQUEUE ? "event=Requeued" : "event=Began", buffer_string(&sacct),
                  sending);
}

int job_request_add_mail(JobRequest *job, const SlurmCall *call, Error *error) {
    unsigned events = 0;
    int r = read_events(job, call, &events, error);
    if (r < 0 || events == 0)
        return r;
    const Formatted user = format_user(geteuid());
    const char *address = slurm_value(call, "mail-user");
    if (!address || !*address)
        address = user.text;
    if (strchr("-|/", *address) || strpbrk(address, "\r\n"))
        return error_set(error, ERROR_INVALID, "--mail-user: '%s' is not an address", address);
    _cleanup_free_ char *program = machine_find_in_path("mail", X_OK);
    if (!program) {
        string_list_printf(&job->notes,
                           "--mail-type has no effect: there is no program 'mail' in PATH");
        return 0;
    }

    _cleanup_buffer_ Buffer sending = {0};
    append_sending(program, address, &sending);
    if (events & (MAIL_END | MAIL_FAIL))
        add_notification(job, events, buffer_string(&sending));
    if (events & (MAIL_BEGIN | MAIL_REQUEUE))
        add_preamble(job, events, buffer_string(&sending));
    return 0;
}
