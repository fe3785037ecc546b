/* A batch script with its #SBATCH lines, and the values and formats of Slurm's commands. */

#include "cli/slurm/sbatch.h"
#include "cli/slurm/file-pattern.h"
#include "cli/slurm/job-fields.h"
#include "cli/slurm/job-request.h"
#include "cli/slurm/job.h"
#include "cli/slurm/scontrol.h"
#include "cli/slurm/script.h"
#include "cli/slurm/values.h"
#include "lib/record.h"
#include "protocol/pattern.h"
#include "tests/fuzz/fuzz.h"

/* The linker puts these in the place of the library's calls, so that no scheduler is asked. Every
 * id is that of a pending task in the array 5 to 7, which has the indexes 1 to 3. There is no
 * queue. */
cgsched_operation __wrap_cgsched_list, __wrap_cgsched_set;
typeof(cgsched_list_each) __wrap_cgsched_list_each;
typeof(cgsched_queues) __wrap_cgsched_queues;

int __wrap_cgsched_list(_unused_ cgsched_client *client, _unused_ const cgsched_options *request,
                        cgsched_record **ret) {
    _cleanup_dict_ Dict limits = {0}, task = {0}, tasks = {0}, reply = {0};
    dict_add_uint(&limits, "time", 3600);
    dict_add_dict(&task, "limits", &limits);
    dict_add_uint(&task, "id", 5);
    dict_add_string(&task, "state", "ready");
    dict_add_uint(&task, "batch", 5);
    dict_add_uint(&task, "batch_size", 3);
    dict_add_string(&task, "array", "1-3");
    dict_push(&tasks, &task);
    dict_add_array(&reply, "tasks", &tasks);
    return record_new(&reply, ret);
}

int __wrap_cgsched_set(_unused_ cgsched_client *client, const cgsched_options *request,
                       _unused_ cgsched_record **ret) {
    assert(cgsched_options_has(request, "ids"));
    return 0;
}

int __wrap_cgsched_list_each(_unused_ cgsched_client *client,
                             _unused_ const cgsched_options *selection,
                             _unused_ cgsched_task_handler *handler, _unused_ void *userdata) {
    return 0;
}

int __wrap_cgsched_queues(_unused_ cgsched_client *client, cgsched_record **ret) {
    return record_new(&(Dict){0}, ret);
}

/* What is read must be written in a way that reads back the same. */
static void check_values(const char *text) {
    uint64_t value, again;
    if (slurm_parse_time(text, &value, NULL) >= 0 && value < UINT64_C(86400000000))
        assert(slurm_parse_time(slurm_format_time(value).text, &again, NULL) >= 0 &&
               again == value);
    if (slurm_parse_memory(text, &value, NULL) >= 0)
        assert(slurm_parse_memory(slurm_format_memory(value).text, &again, NULL) >= 0 &&
               again == value);
    slurm_parse_moment(text, *text % 2, &(time_t){0}, NULL);

    _cleanup_ids_ Ids indexes = {0}, reread = {0};
    _cleanup_buffer_ Buffer array = {0};
    if (slurm_parse_indexes(text, &indexes, &value, NULL) < 0)
        return;
    slurm_format_indexes(&indexes, &array);
    assert(slurm_parse_indexes(buffer_string(&array), &reread, &value, NULL) >= 0);
    assert(reread.n == indexes.n &&
           memcmp(reread.ranges, indexes.ranges, indexes.n * sizeof(IdRange)) == 0);
}

/* sbatch leaves the ids to the scheduler, and srun fills them in: both must name the same file. */
static void check_file_pattern(const char *text) {
    FileValues values = {.is_array = true, .name = "50%j{}", .step = -1};
    _cleanup_buffer_ Buffer pattern = {0}, late = {0}, early = {0};
    file_pattern_expand(text, &values, &pattern);
    pattern_expand(buffer_string(&pattern), &(PatternValues){.id = 5, .last_id = 7},
                   &(Sweep){.is_literal = true}, 0, &late);
    values.id = 5;
    values.array_id = 7;
    file_pattern_expand(text, &values, &early);
    assert(streq(buffer_string(&late), buffer_string(&early)));
}

static void check_formats(const char *text) {
    _cleanup_format_ Format format = {0};
    _cleanup_buffer_ Buffer titles = {0};
    format_parse_letters(&format, queue_fields, text, NULL);
    format_parse_names(&format, queue_fields, text, NULL);
    format_parse_list(&format, accounting_fields, text, NULL, false, NULL);
    format_append(&format, NULL, &titles);
}

static void check_lists(const SlurmCall *call, char *text) {
    _cleanup_buffer_ Buffer ids = {0};
    _cleanup_ids_ Ids tasks = {0};
    job_id_split(text, &ids);
    STRING_LIST_FOREACH (id, string_list_of(&ids)) {
        Error error = {0};
        assert(job_id_resolve(call, id, &tasks, &error) < 0 ? *error.message : tasks.n > 0);
    }
    job_parse_states(text, &(unsigned){0}, &(Error){0});
    scontrol_show(call, (char *[]){(char[]){"hostnames"}, text, NULL}, &(Error){0});
}

static void check_update(const SlurmCall *call, char *text) {
    Error error = {0};
    assert(scontrol_update(call, (char *[]){(char[]){"JobId=5"}, text, NULL}, &error) >= 0 ||
           *error.message);
}

/* Working out the shape asks the scheduler only for "all" of something. */
static void check_request(const SlurmCall *call) {
    static const char *const sizes[] = {"mem", "mem-per-cpu", "mem-per-gpu"};
    uint64_t bytes;
    for (size_t i = 0; i < ELEMENTSOF(sizes); i++)
        if (slurm_parse_memory(slurm_value(call, sizes[i]) ?: "", &bytes, NULL) >= 0 && bytes == 0)
            return;
    if (slurm_given(call, "exclusive"))
        return;

    _cleanup_(job_request_clear) JobRequest job;
    _cleanup_buffer_ Buffer environment = {0};
    Error error = {0};
    if (job_request_init(&job, call, "script", &error) < 0 ||
        job_environment(&job, call, &environment, &error) < 0)
        assert(*error.message);
    else
        assert(job.shape.cpus >= job.shape.cpus_per_task && job.shape.n_tasks >= 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(slurm_call_clear) SlurmCall call = {.command = &sbatch_command};
    _cleanup_buffer_ Buffer script = {0}, notes = {0};
    Error error = {0};
    buffer_append(&script, size > 0 ? (const char *)data : "", size);
    if (script_read_options(&call, &script, &notes, &error) < 0) {
        assert(*error.message);
        return 0;
    }
    for (size_t i = 0; i < call.given.n; i++) {
        check_values(call.given.items[i].value);
        check_file_pattern(call.given.items[i].value);
        check_formats(call.given.items[i].value);
        check_lists(&call, call.given.items[i].value);
        check_update(&call, call.given.items[i].value);
    }
    check_request(&call);
    return 0;
}
