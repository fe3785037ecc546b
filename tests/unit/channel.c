/* protocol/channel.c, over a real socket pair. */

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"
#include "protocol/channel.h"
#include "tests/support/sandbox.h"

static Channel *sender, *receiver;

static int connect_pair(_unused_ void **state) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    sender = channel_new(ends[0]);
    receiver = channel_new(ends[1]);
    return 0;
}

static int free_pair(_unused_ void **state) {
    channel_free(sender);
    channel_free(receiver);
    return 0;
}

/* Each descriptor is a file as long as the message's number. */
static void queue(size_t number, size_t padding, size_t n_fds) {
    static const char zeroes[1 << 20];
    _cleanup_dict_ Dict dict = {0};
    Descriptors descriptors = {0};
    dict_add_uint(&dict, "number", number);
    dict_add_bytes(&dict, "padding", zeroes, padding);
    while (descriptors.n < n_fds)
        descriptors.fds[descriptors.n++] = memory_file("test", zeroes, number);
    assert_int_equal(channel_queue(sender, &dict, &descriptors), 0);
}

static void expect(size_t number, size_t n_fds, bool incomplete) {
    _cleanup_(message_clear) Message message = {0};
    while (channel_next(receiver, &message) == 0) {
        assert_int_equal(channel_flush(sender), 0);
        assert_int_equal(channel_receive(receiver), 0);
    }
    assert_int_equal(dict_get_uint(&message.dict, "number", 0), number);
    assert_int_equal(message.descriptors.n, n_fds);
    assert_int_equal(message.incomplete, incomplete);
    for (size_t i = 0; i < n_fds; i++) {
        struct stat status;
        assert_int_equal(fstat(message.descriptors.fds[i], &status), 0);
        assert_int_equal(status.st_size, number);
    }
}

static void descriptors_stay_with_their_frames(_unused_ void **state) {
    static const size_t paddings[] = {0, 5, 16300, 16384, 1 << 20, 1, 70000};
    for (size_t i = 1; i <= 200; i++)
        queue(i, paddings[i % ELEMENTSOF(paddings)], i % 3);
    for (size_t i = 1; i <= 200; i++)
        expect(i, i % 3, false);
    assert_int_equal(channel_backlog(sender), 0);
    assert_int_equal(channel_receive(receiver), -EAGAIN);
    channel_free(TAKE_PTR(sender));
    assert_int_equal(channel_receive(receiver), -ECONNRESET);
}

static void descriptors_that_find_no_room_spoil_one_message(_unused_ void **state) {
    queue(1, 0, 2);
    queue(2, 0, 1);
    assert_int_equal(channel_flush(sender), 0);

    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    int r = channel_receive(receiver);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(r, 0);
    expect(1, 0, true);
    expect(2, 1, false);
}

static void refuse(const void *bytes, size_t size) {
    Message message;
    connect_pair(NULL);
    assert_int_equal(fd_write_all(channel_fd(sender), bytes, size), 0);
    assert_int_equal(channel_wait(receiver, PATIENCE_MSEC, &message), -EBADMSG);
    free_pair(NULL);
}

static void bad_frames_are_refused(_unused_ void **state) {
    refuse("\xff\xff\xff\xff\0\0\0\0", 8); /* too large */
    refuse("\0\0\0\0\1\0\0\0", 8);         /* a descriptor that never came */
    refuse("\3\0\0\0\0\0\0\0abc", 11);     /* no dictionary */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(descriptors_stay_with_their_frames, connect_pair,
                                        free_pair),
        cmocka_unit_test_setup_teardown(descriptors_that_find_no_room_spoil_one_message,
                                        connect_pair, free_pair),
        cmocka_unit_test(bad_frames_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
