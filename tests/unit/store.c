/* The store on real files: what comes back, what it costs, and what is refused. */

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "daemon/core/attempt.h"
#include "daemon/core/cancel.h"
#include "daemon/core/driver.h"
#include "daemon/core/idempotency.h"
#include "daemon/core/steer.h"
#include "daemon/store/schema.h"
#include "daemon/store/store.h"
#include "tests/support/expect.h"
#include "tests/support/rig.h"
#include "tests/support/scratch.h"

#define PAGE 4096
#define FRAME (PAGE + 24)

static const char *folder;
static char *path, *log_path;
static Loop *loop;
static Core *core;
static Store *store;
static Error error;

static void shut(void) {
    store_free(TAKE_PTR(store));
    core_free(TAKE_PTR(core));
}

static int reopen(void) {
    shut();
    core = rig_new();
    return store_open(loop, folder, core, &store, &error);
}

static int setup(void **state) {
    if (scratch_setup(state) < 0 || loop_new(&loop, NULL) < 0)
        return -1;
    folder = *state;
    path = xasprintf("%s/" STORE_FILE, folder);
    log_path = xasprintf("%s-wal", path);
    return reopen();
}

static int teardown(void **state) {
    shut();
    loop_free(loop);
    free(path);
    free(log_path);
    return scratch_teardown(state);
}

static void save(void) {
    int r;
    while ((r = store_write(store, core, &error)) == -EAGAIN)
        loop_turn(loop, true);
    assert_int_equal(r, 0);
}

static void save_and_sync(void) {
    save();
    store_sync(store);
    while (store_synced(store) < store_written(store))
        loop_turn(loop, true);
}

static int64_t ask(const char *text) {
    shut();
    sqlite3 *sql;
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_open(path, &sql), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(sql, text, -1, &statement, NULL), SQLITE_OK);
    int64_t answer =
        sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : -1;
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    sqlite3_close(sql);
    return answer;
}

static off_t size_of(const char *name) {
    struct stat st;
    assert_return_code(stat(name, &st), errno);
    return st.st_size;
}

static void zero(const char *name, off_t offset, size_t size) {
    _cleanup_close_ int fd = open(name, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, (char[PAGE]){0}, size, offset), size);
}

static void read_both(Buffer *out) {
    file_read_at(AT_FDCWD, path, SIZE_MAX, out);
    file_read_at(AT_FDCWD, log_path, SIZE_MAX, out);
}

static void assert_refused_untouched(const char *why) {
    _cleanup_buffer_ Buffer before = {0}, after = {0};
    read_both(&before);
    assert_true(reopen() < 0);
    assert_contains(error.message, path);
    assert_contains(error.message, why);
    read_both(&after);
    assert_int_equal(before.size, after.size);
    assert_memory_equal(buffer_string(&before), buffer_string(&after), before.size);
}

/* Leaves `count` synced submits in the log, as a killed daemon does. */
static void submit_and_die(int count) {
    shut();
    pid_t pid = fork();
    if (pid == 0) {
        assert(loop_new(&loop, NULL) >= 0 && reopen() >= 0);
        for (int i = 0; i < count; i++) {
            rig_submit(core, "name=n%d", i);
            save_and_sync();
        }
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

static void fill(void) {
    _cleanup_dict_ Dict changes = {0};
    _cleanup_ids_ Ids changed = {0};
    rig_submit(core, "array=1-100 name=sweep gpus=1 environ=A=b");
    rig_submit(core, "after=1-2");
    save();
    rig_turn(core);
    rig_exit(core, 1, 3);
    rig_options("priority=5 max-running=7", &changes);
    core_set(core, IDS(50, 60), &changes, NULL, &changed);
    core_cancel(core, IDS(70, 100), &CANCEL_DEFAULT, NULL);
    ids_add(&core_driver_new(core, 0, RIG_UID, &changes)->tasks, 2);
    core_cancel(core, IDS(2, 2), &(Cancel){STOP_SOFT, REASON_CANCEL, .requeue = true}, NULL);
    const Result result = {.size = 2, .embedded = true, .bytes = {.data = "ok", .size = 2}};
    core_attempt_ended(
        core, core_find(core, 3)->attempt,
        &(Ending){.outcome = {.reason = REASON_EXIT, .usage.cpu = 42}, .result = &result});
    idempotency_log_add(core->idempotency_log, RIG_UID, "token", &changes);
    core_drain(core, "");
    save();
}

static void assert_filled(void) {
    const Task *first = core_find(core, 1);
    const Batch *batch = task_batch(first);
    assert_int_equal(first->state, STATE_FAILED);
    assert_int_equal(first->outcome.exit_code, 3);
    assert_string_equal(first->spec->name, "sweep");
    assert_string_equal(batch->environment->list.data, "A=b");
    assert_memory_equal(batch->credentials.groups, ((gid_t[]){0, 7, 8}), 3 * sizeof(gid_t));
    assert_int_equal(batch->max_running, 7);
    assert_int_equal(core_find(core, 2)->attempt->gpu_mask, 2);
    assert_true(core_find(core, 2)->attempt->released && core_find(core, 2)->attempt->requeue);
    assert_string_equal(task_result(core_find(core, 3))->bytes.data, "ok");
    assert_int_equal(core_find(core, 3)->outcome.usage.cpu, 42);
    assert_int_equal(core_find(core, 49)->spec->priority, 0);
    assert_int_equal(core_find(core, 50)->spec->priority, 5);
    assert_int_equal(core->n_in[STATE_CANCELLED], 31);
    assert_int_equal(core_find(core, 101)->outcome.reason, REASON_DEPENDENCY);
    assert_int_equal(core_find_driver(core, 1)->tasks.ranges[0].first, 2);
    assert_non_null(idempotency_log_find(core->idempotency_log, RIG_UID, "token"));
    assert_int_equal(core_owner(core, RIG_UID)->last.ranges[0].first, 101);
    assert_int_equal(core->next_id, 102);
    assert_true(core->drained);
}

static void everything_comes_back(_unused_ void **state) {
    fill();
    assert_int_equal(reopen(), 0);
    assert_filled();
    assert_false(core_is_dirty(core));
}

/* Each fixture is what fill() left in that version, from the sqlite3 shell's .dump. */
static void every_version_is_read(_unused_ void **state) {
    for (int version = 1; version <= STORE_VERSION; version++) {
        _cleanup_free_ char *name = xasprintf("tests/fixtures/store-%d.sql", version);
        _cleanup_buffer_ Buffer text = {0};
        sqlite3 *sql;
        shut();
        assert_return_code(unlink(path), errno);
        assert_int_equal(file_read_at(AT_FDCWD, name, SIZE_MAX, &text), 0);
        assert_int_equal(sqlite3_open(path, &sql), SQLITE_OK);
        assert_int_equal(sqlite3_exec(sql, text.data, NULL, NULL, NULL), SQLITE_OK);
        sqlite3_close(sql);
        assert_int_equal(reopen(), 0);
        assert_filled();
        assert_int_equal(ask("SELECT sum(tasks) FROM charges"), 2);
        assert_int_equal(ask("SELECT sum(cpu_used) FROM charges"), 42);
    }
}

static void files_are_private(_unused_ void **state) {
    struct stat st;
    assert_int_equal(stat(path, &st) | (st.st_mode & 077), 0);
    assert_int_equal(stat(log_path, &st) | (st.st_mode & 077), 0);
}

static void a_mass_cancel_is_a_few_rows(_unused_ void **state) {
    rig_submit(core, "array=1-100000");
    rig_turn(core);
    save();
    core_cancel(core, IDS(1, 100000), &CANCEL_DEFAULT, NULL);
    save();
    assert_int_equal(ask("SELECT count(*) FROM tasks"), 4);
    assert_int_equal(ask("SELECT count(*) FROM spans"), 1);
    assert_int_equal(reopen(), 0);
    assert_int_equal(core->n_in[STATE_CANCELLED], 99996);
}

static void an_exit_and_a_start_write_two_pages(_unused_ void **state) {
    rig_submit(core, "array=1-10");
    rig_turn(core);
    save();
    off_t before = size_of(log_path);
    rig_exit(core, 1, 0);
    save();
    assert_int_equal(size_of(log_path) - before, 2 * FRAME); /* the tasks, and the charge */
}

static void cleaning_leaves_no_rows_and_ids_go_on(_unused_ void **state) {
    _cleanup_ids_ Ids changed = {0}, spared = {0};
    fill();
    core_cancel(core, IDS(1, 101), &CANCEL_DEFAULT, NULL);
    rig_exit(core, 2, 1);
    save();
    core_clean(core, IDS(1, 101), &changed, &spared);
    rig_turn(core);
    save();
    assert_int_equal(ask("SELECT count(*) FROM (SELECT 1 FROM batches UNION SELECT 1 FROM tasks "
                         "UNION SELECT 1 FROM spans UNION SELECT 1 FROM specs UNION SELECT 1 FROM "
                         "environments UNION SELECT 1 FROM batch_updates)"),
                     0);
    assert_int_equal(reopen(), 0);
    assert_int_equal(core->next_id, 102);
}

static void writes_are_synced_unasked(_unused_ void **state) {
    rig_submit(core, "hold");
    save();
    assert_int_equal(store_synced(store), 0);
    while (store_synced(store) == 0)
        loop_turn(loop, true);
    assert_int_equal(store_synced(store), store_written(store));
}

static void checkpoints_bound_the_log(_unused_ void **state) {
    for (int i = 0; i < 6000; i++) {
        rig_submit(core, "hold");
        save();
    }
    assert_in_range(size_of(log_path), 1, 20000000);
    assert_int_equal(reopen(), 0);
    assert_int_equal(core->batches.n, 6000);
}

static void a_killed_writer_loses_nothing(_unused_ void **state) {
    submit_and_die(20);
    assert_int_equal(reopen(), 0);
    assert_int_equal(core->batches.n, 20);
}

/* Release 0.1.0 extended a long log with zeros, and may have left one behind. */
static void a_padded_log_is_recovered_whole(_unused_ void **state) {
    submit_and_die(200);
    assert_return_code(truncate(log_path, size_of(log_path) + (1 << 20)), errno);
    char tail[FRAME];
    _cleanup_close_ int fd = open(log_path, O_RDONLY | O_CLOEXEC);
    assert_int_equal(pread(fd, tail, FRAME, size_of(log_path) - FRAME), FRAME);
    assert_memory_equal(tail, (char[FRAME]){0}, FRAME);
    assert_int_equal(reopen(), 0);
    assert_int_equal(core->batches.n, 200);
}

static void a_torn_tail_that_was_never_synced_is_no_damage(_unused_ void **state) {
    submit_and_die(20);
    zero(log_path, size_of(log_path), PAGE);
    assert_int_equal(reopen(), 0);
    assert_int_equal(core->batches.n, 20);
}

static void a_damaged_log_is_refused(_unused_ void **state) {
    submit_and_die(20);
    zero(log_path, size_of(log_path) - PAGE, PAGE);
    assert_refused_untouched("damaged");
    zero(log_path, 0, 32);
    assert_refused_untouched("damaged");
    assert_return_code(unlink(log_path), errno);
    assert_refused_untouched("damaged");

    assert_return_code(unlink(strrchr(error.message, ' ') + 1), errno);
    assert_int_equal(reopen(), 0);
}

static void a_log_without_its_store_is_refused(_unused_ void **state) {
    submit_and_die(20);
    assert_return_code(truncate(path, 0), errno);
    assert_refused_untouched("empty");
    assert_return_code(unlink(path), errno);
    assert_refused_untouched("missing");
}

static void any_zeroed_page_is_refused(_unused_ void **state) {
    fill();
    rig_submit(core, "environ=A=%020000d", 0);
    save();
    shut();
    _cleanup_buffer_ Buffer whole = {0};
    read_both(&whole);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (size_t offset = 0; offset < whole.size; offset += PAGE) {
        assert_int_equal(pwrite(fd, whole.data, whole.size, 0), whole.size);
        zero(path, (off_t)offset, PAGE);
        assert_refused_untouched("damaged");
    }
}

static void a_changed_value_is_refused(_unused_ void **state) {
    fill();
    ask("UPDATE tasks SET exit_code = 0 WHERE id = 1");
    assert_refused_untouched("row 1 of its tasks fails its checksum");
}

static void a_missing_row_is_refused(_unused_ void **state) {
    fill();
    ask("DELETE FROM specs");
    assert_refused_untouched("does not agree");
}

static void a_newer_version_is_refused(_unused_ void **state) {
    ask("PRAGMA user_version = 99");
    assert_refused_untouched("newer");
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)
    const struct CMUnitTest tests[] = {
        TEST(everything_comes_back),
        TEST(every_version_is_read),
        TEST(files_are_private),
        TEST(a_mass_cancel_is_a_few_rows),
        TEST(an_exit_and_a_start_write_two_pages),
        TEST(cleaning_leaves_no_rows_and_ids_go_on),
        TEST(writes_are_synced_unasked),
        TEST(checkpoints_bound_the_log),
        TEST(a_killed_writer_loses_nothing),
        TEST(a_padded_log_is_recovered_whole),
        TEST(a_torn_tail_that_was_never_synced_is_no_damage),
        TEST(a_damaged_log_is_refused),
        TEST(a_log_without_its_store_is_refused),
        TEST(any_zeroed_page_is_refused),
        TEST(a_changed_value_is_refused),
        TEST(a_missing_row_is_refused),
        TEST(a_newer_version_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
