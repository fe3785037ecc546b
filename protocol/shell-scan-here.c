/* The shell scanner's part for here-documents: their delimiters, and the lines that a value could
 * turn into a delimiter. */
#include "protocol/shell-scan-private.h"

void scan_delimiter(Scanner *s) {
    _cleanup_buffer_ Buffer delimiter = {0};
    HereDocument document = {.strips_tabs = take(s, "-")};
    while (at_one_of(s, " \t"))
        s->p++;

    for (char quote = 0; !at_end(s) && (quote || !at_one_of(s, WORD_ENDS));) {
        bool is_escaped = quote != '\'' && take(s, "\\");
        document.quoted |= is_escaped || quote;
        if (at_slot(s))
            scan_slot(s, SHELL_DELIMITER, 0);
        else if (!is_escaped && (quote ? *s->p == quote : at_one_of(s, "'\"")))
            quote ^= *s->p++;
        else if (!at_end(s)) {
            if (is_escaped ? quote || *s->p == '\n' : !quote && at_one_of(s, "$`"))
                lose_track(s, s->p);
            buffer_putc(&delimiter, *s->p++);
        }
    }
    VECTOR_PUSH(&s->result->delimiters, xstrdup(buffer_string(&delimiter)));
    document.delimiter = s->result->delimiters.items[s->result->delimiters.n - 1];
    VECTOR_PUSH(&s->pending, document);
}

static Word line_at(const char *p, const char *end, bool strips_tabs) {
    while (strips_tabs && p < end && *p == '\t')
        p++;
    const char *newline = memchr(p, '\n', (size_t)(end - p));
    return (Word){p, (size_t)((newline ?: end) - p)};
}

/* Flags the slots of one line if a value could make the line the delimiter, or would lose its
 * leading tabs. `size` is the delimiter's. */
static void describe_line(const HereDocument *document, size_t size, Word line, ShellSlot *slots,
                          size_t n) {
    size_t before = strlen(line.start);
    size_t after = line.size - before - (slots[n - 1].offset - slots[0].offset) - 1;
    const char *delimiter = document->delimiter;
    bool begins_alike = before <= size && memcmp(line.start, delimiter, before) == 0;
    bool fits = begins_alike && line.size - n <= size &&
                memcmp(line.start + line.size - after, delimiter + size - after, after) == 0;

    for (size_t i = 0; i < n; i++) {
        size_t at = before + slots[i].offset - slots[0].offset;
        if (document->strips_tabs && at == i)
            slots[i].flags |= SLOT_LOSES_TABS | (line.start[at + 1] == '\t' ? SLOT_BEFORE_TAB : 0);
        if (fits || (begins_alike && at == before + i)) {
            slots[i].ending = delimiter + before;
            slots[i].flags |= at > 0 ? SLOT_IN_DELIMITER_PREFIX : 0;
        }
        if (fits) {
            slots[i].ending_size = size - before - after;
            slots[i].flags |= SLOT_MAY_END | (n > 1 ? SLOT_SHARES_LINE : 0);
        }
    }
}

void scan_here_document(Scanner *s, HereDocument document) {
    const Scope outer = s->scope;
    const char *start = s->p, *end = start, *after = outer.end;
    size_t size = strlen(document.delimiter), slot = s->next_slot;
    while (end < outer.end) {
        Word line = line_at(end, outer.end, document.strips_tabs);
        const char *next = MIN(line.start + line.size + 1, outer.end);
        if (line.size == size && memcmp(line.start, document.delimiter, size) == 0) {
            if (!document.quoted && end - start >= 2 && end[-2] == '\\')
                lose_track(s, end);
            after = next;
            break;
        }
        end = next;
    }

    s->scope.end = end;
    s->scope.flags |= SLOT_IN_HERE_DOCUMENT;
    s->scope.first_pending = s->pending.n;
    if (document.quoted)
        scan_verbatim(s, SHELL_QUOTED_HERE_DOCUMENT, "");
    while (!at_end(s))
        scan_piece(s, SHELL_HERE_DOCUMENT, 0);
    s->scope = outer;
    s->p = after;

    ShellSlot *slots = s->result->slots.items;
    while (slot < s->next_slot) {
        Word line = line_at(start, end, document.strips_tabs);
        size_t first = slot;
        start = line.start + line.size + 1;
        while (slot < s->next_slot && s->text + slots[slot].offset < start)
            slot++;
        if (slot > first)
            describe_line(&document, size, line, slots + first, slot - first);
    }
}
