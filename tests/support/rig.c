#include "tests/support/rig.h"

#include <stdio.h>

#include "daemon/core/attempt.h"
#include "daemon/core/submit.h"
#include "protocol/options.h"

#define GIB (UINT64_C(1) << 30)

Machine rig_machine(void) {
    return (Machine){
        .total = {{UINT64_C(4) * MILLI, 8 * GIB, UINT64_C(2) * MILLI, 2}},
        .gpus = {{"GPU-a", .memory = 16 * GIB}, {"GPU-b", .memory = 16 * GIB}},
        .n_gpus = 2,
        .counted = {"licence"},
    };
}

Core *rig_new(void) {
    const Machine machine = rig_machine();
    return core_new(&machine, &(Policy){.default_grace = 10 * USEC_PER_SEC},
                    (Instant){1000 * USEC_PER_SEC, 1700000000 * USEC_PER_SEC});
}

static void insist(int r, const char *text, const Error *error) {
    if (r >= 0)
        return;
    fprintf(stderr, "%s: %s\n", text, error->message);
    abort();
}

void rig_options(const char *text, Dict *out) {
    _cleanup_free_ char *copy = xstrdup(text);
    char *rest = copy;
    for (char *word; (word = strtok_r(rest, " ", &rest));) {
        const char *key = strsep(&word, "="), *value = word ?: "yes";
        const Option *option = option_find(key);
        assert(option);

        Error error;
        DictEntry entry = {DICT_BYTES, key, value, strlen(value)};
        if (word && *word == '@') {
            entry = (DictEntry){DICT_LIST, key, word + 1, strlen(word)};
            for (char *comma = word; (comma = strchr(comma, ','));)
                *comma++ = '\0';
        }
        dict_remove(out, key);
        insist(option_normalize(option, &entry, NULL, out, &error), text, &error);
    }
}

TaskId rig_submit_as(Core *core, uid_t uid, TaskId parent, const char *format, ...) {
    _cleanup_buffer_ Buffer text = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);

    _cleanup_dict_ Dict request = {0};
    rig_options(buffer_string(&text), &request);
    if (!dict_has(&request, "actor") || dict_has(&request, "replicas"))
        rig_options("argv=true", &request);

    Error error;
    _cleanup_ids_ Ids ids = {0};
    const Caller caller = {.credentials = {uid, 100, (gid_t[]){0, 7, 8}, 3},
                           .attempt = parent ? core_find(core, parent)->attempt : NULL};
    insist(core_submit(core, &caller, &request, &ids, &error), buffer_string(&text), &error);
    return ids.ranges[0].first;
}

void rig_turn(Core *core) {
    core_set_foreign_gpus(core, 0);
    core_advance(core);
    unsigned effects;
    for (Attempt *attempt; (attempt = core_next_effect(core, ~0U, &effects));)
        if (effects & EFFECT_RELEASE)
            attempt_free(attempt);
        else if ((effects & (EFFECT_START | EFFECT_ADOPT | EFFECT_PROCEED)) &&
                 !attempt->prefetched && !attempt_is_recalled(attempt))
            core_attempt_running(core, attempt, NULL);
}

void rig_pass_time(Core *core, usec_t time) {
    core_set_time(core, (Instant){core->now.monotonic + time, core->now.realtime + time});
    rig_turn(core);
}

void rig_exit(Core *core, TaskId id, int code) {
    Attempt *attempt = core_find(core, id)->attempt;
    assert(attempt);
    core_attempt_ended(core, attempt,
                       &(Ending){.outcome = {.exit_code = (int16_t)code, .reason = REASON_EXIT}});
    rig_turn(core);
}
