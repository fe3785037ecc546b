#include "base/casefold.h"

#include <unicase.h>

#include "base/alloc.h"
#include "base/text.h"

char *casefold(const char *text, size_t size) {
    _cleanup_free_ uint8_t *unicode = NULL;
    if (text_plain_length(text, size) < size && utf8_is_valid(text, size)) {
        unicode = u8_casefold((const uint8_t *)text, size, NULL, UNINORM_NFC, NULL, &size);
        if (!unicode)
            out_of_memory();
        text = (const char *)unicode;
    }

    char *folded = xcalloc(size + 1, 1);
    for (size_t i = 0; i < size; i++)
        folded[i] = text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
    return folded;
}
