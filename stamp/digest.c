#include "stamp/digest.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/error.h"

static Digest canonical(XXH128_hash_t hash) {
    Digest digest;
    XXH128_canonicalFromHash(&digest, hash);
    return digest;
}

Digest digest_of(const void *data, size_t size) {
    return canonical(XXH3_128bits(data, size));
}

Digest digest_of_buffer(const Buffer *buffer) {
    must(buffer_status(buffer));
    return digest_of(buffer_string(buffer), buffer->size);
}

DEFINE_CLEANUP(XXH3_state_t *, XXH3_freeState)

int digest_of_fd(int fd, Digest *ret, uint64_t *ret_size) {
    static char piece[256 * 1024];
    _cleanup_(XXH3_freeStatep) XXH3_state_t *state = XXH3_createState();
    if (!state)
        out_of_memory();
    XXH3_128bits_reset(state);

    *ret_size = 0;
    for (ssize_t n; (n = read(fd, piece, sizeof(piece))) != 0; *ret_size += (size_t)n) {
        if (n < 0)
            return negative_errno(errno);
        XXH3_128bits_update(state, piece, (size_t)n);
    }
    *ret = canonical(XXH3_128bits_digest(state));
    return 0;
}

DigestText digest_text(Digest digest) {
    DigestText out;
    for (size_t i = 0; i < sizeof(digest.digest); i++)
        snprintf(out.text + 2 * i, 3, "%02x", digest.digest[i]);
    return out;
}
