/* Digests: XXH3 with 128 bits. It detects accidental changes, and is not meant to withstand someone
 * who may write the files anyway. */
#pragma once

#include <xxhash.h>

#include "base/buffer.h"

typedef XXH128_canonical_t Digest;

typedef struct DigestText {
    char text[2 * sizeof(Digest) + 1];
} DigestText;

Digest digest_of(const void *data, size_t size);
Digest digest_of_buffer(const Buffer *buffer);
/* Reads to the end of the file. */
int digest_of_fd(int fd, Digest *ret, uint64_t *ret_size);
DigestText digest_text(Digest digest);

static inline bool digest_equal(Digest a, Digest b) {
    return memcmp(&a, &b, sizeof(Digest)) == 0;
}
