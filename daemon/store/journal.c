#include "daemon/store/journal.h"

#include <endian.h>
#include <unistd.h>
#include <xxhash.h>

/* From SQLite's file format, in 32-bit words. */
#define HEADER_WORDS 8
#define FRAME_HEADER_WORDS 6
#define PAGE_WORDS 1024
#define SALT_OFFSET 16 /* bytes */

typedef struct StoredMark {
    uint64_t generation, n_frames, salt, sum;
} StoredMark;

static uint64_t mark_sum(const StoredMark *mark) {
    return htole64(XXH3_64bits(mark, offsetof(StoredMark, sum)));
}

static off_t frame_offset(uint64_t n) {
    return (off_t)(sizeof(uint32_t) * (HEADER_WORDS + n * (FRAME_HEADER_WORDS + PAGE_WORDS)));
}

/* SQLite changes it whenever the log starts afresh. */
static uint64_t read_salt(int fd) {
    uint64_t salt;
    return pread(fd, &salt, sizeof(salt), SALT_OFFSET) == sizeof(salt) ? salt : 0;
}

int journal_sync(int log_fd, int mark_fd, Mark mark) {
    if (fdatasync(log_fd) < 0)
        return -errno;

    StoredMark stored = {htole64(mark.generation), htole64(mark.n_frames), read_salt(log_fd), 0};
    stored.sum = mark_sum(&stored);
    /* If this fails the mark lags, which is allowed. */
    _unused_ ssize_t n = pwrite(mark_fd, &stored, sizeof(stored), 0);
    return 0;
}

static void add_to_sum(uint32_t sum[2], const uint32_t *words, size_t n, bool big_endian) {
    for (size_t i = 0; i < n; i += 2) {
        sum[0] += (big_endian ? be32toh(words[i]) : le32toh(words[i])) + sum[1];
        sum[1] += (big_endian ? be32toh(words[i + 1]) : le32toh(words[i + 1])) + sum[0];
    }
}

/* SQLite tells how many frames it recovered only by a checkpoint, which would change the file. */
static uint64_t count_good_frames(int fd) {
    uint32_t header[HEADER_WORDS], frame[FRAME_HEADER_WORDS + PAGE_WORDS], sum[2] = {0};
    if (pread(fd, header, sizeof(header), 0) != sizeof(header))
        return 0;
    bool big_endian = be32toh(header[0]) & 1;
    add_to_sum(sum, header, HEADER_WORDS - 2, big_endian);

    for (uint64_t n = 0;; n++) {
        if (pread(fd, frame, sizeof(frame), frame_offset(n)) != sizeof(frame))
            return n;
        add_to_sum(sum, frame, 2, big_endian);
        add_to_sum(sum, frame + FRAME_HEADER_WORDS, PAGE_WORDS, big_endian);
        bool same_salt = frame[2] == header[4] && frame[3] == header[5];
        if (!same_salt || be32toh(frame[4]) != sum[0] || be32toh(frame[5]) != sum[1])
            return n;
    }
}

bool journal_is_whole(int log_fd, int mark_fd, uint64_t generation) {
    StoredMark mark;
    if (pread(mark_fd, &mark, sizeof(mark), 0) != sizeof(mark) || mark.sum != mark_sum(&mark))
        return true;
    if (generation != le64toh(mark.generation))
        return generation > le64toh(mark.generation);

    /* The log's first frame sets the generation. So if the generation matches but the salt does
     * not, this is a later log, and all of the marked one was checkpointed into the database. */
    return read_salt(log_fd) != mark.salt || count_good_frames(log_fd) >= le64toh(mark.n_frames);
}
