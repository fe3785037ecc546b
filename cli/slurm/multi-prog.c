#include "cli/slurm/multi-prog.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/alloc.h"

#define BLANKS " \t\r"

static const char *skip_blanks(const char *p) {
    while (startswith(p += strspn(p, BLANKS), "\\\n"))
        p += 2;
    return p;
}

static bool ends_line(const char *p) {
    return !*p || *p == '\n';
}

/* Reads ranks such as 1-3,5. Returns 1 if `rank` is among them, with its position in `ret_offset`.
 * Raises `n_ranks` to cover them. */
static int read_ranks(const char **cursor, uint64_t rank, uint64_t *ret_offset, uint64_t *n_ranks) {
    if (**cursor == '*') {
        ++*cursor;
        *ret_offset = rank;
        return 1;
    }
    int found = 0;
    for (uint64_t n_before = 0;; ++*cursor) {
        char *end;
        if (!isdigit((unsigned char)**cursor))
            return -EINVAL;
        uint64_t first = strtoull(*cursor, &end, 10), last = first;
        if (*end == '-' && isdigit((unsigned char)end[1]))
            last = strtoull(end + 1, &end, 10);
        if (last < first || last >= INT32_MAX)
            return -EINVAL;
        *n_ranks = MAX(*n_ranks, last + 1);
        if (rank >= first && rank <= last && !TAKE(found, 1))
            *ret_offset = n_before + rank - first;
        n_before += last - first + 1;
        if (*(*cursor = end) != ',')
            return found;
    }
}

/* A backslash and single quotes protect as in a shell. Double quotes mean nothing, as in Slurm. */
static int read_word(const char **cursor, uint64_t rank, uint64_t offset, Buffer *words) {
    const char *p = *cursor;
    bool is_quoted = false;
    for (; !ends_line(p) && (is_quoted || !strchr(BLANKS, *p)); p++) {
        if (*p == '\'')
            is_quoted = !is_quoted;
        else if (!is_quoted && startswith(p, "\\\n"))
            p++;
        else if (!is_quoted && *p == '\\' && p[1])
            buffer_putc(words, *++p);
        else if (!is_quoted && (startswith(p, "%t") || startswith(p, "%o")))
            buffer_printf(words, "%" PRIu64, *++p == 't' ? rank : offset);
        else
            buffer_putc(words, *p);
    }
    buffer_putc(words, '\0');
    *cursor = p;
    return is_quoted ? -EINVAL : 0;
}

/* Leaves the cursor at the line's end. Returns 1 if the line is for the rank. */
static int read_line(const char **cursor, uint64_t rank, Buffer *words, uint64_t *n_ranks,
                     Error *error) {
    const int length = (int)MIN(strcspn(*cursor, "\n"), 80);
    const char *line = *cursor;
    uint64_t offset = 0;
    int found = read_ranks(cursor, rank, &offset, n_ranks);
    if (found < 0 || skip_blanks(*cursor) == *cursor || ends_line(skip_blanks(*cursor)))
        return error_set(error, ERROR_INVALID,
                         "--multi-prog: '%.*s' is not ranks, such as 0,2-3, and a command", length,
                         line);
    while (!ends_line(*cursor = skip_blanks(*cursor)))
        if (read_word(cursor, rank, offset, words) < 0)
            return error_set(error, ERROR_INVALID, "--multi-prog: a quote is not closed in '%.*s'",
                             length, line);
    must(buffer_status(words));
    return found;
}

/* Returns 1 if a line is for the rank, and appends its words. */
static int read_lines(const char *text, uint64_t rank, Buffer *words, uint64_t *n_ranks,
                      Error *error) {
    bool is_found = false;
    for (const char *p = text; *(p += strspn(p, BLANKS "\n"));) {
        if (*p == '#') {
            p += strcspn(p, "\n");
            continue;
        }
        const size_t size = words->size;
        const bool is_for_the_rest = *p == '*';
        int r = read_line(&p, rank, words, n_ranks, error);
        if (r < 0)
            return r;
        if (r > 0 && is_found && !is_for_the_rest)
            return error_set(error, ERROR_INVALID,
                             "--multi-prog: two lines have a command for task %" PRIu64, rank);
        if (r == 0 || TAKE(is_found, true))
            buffer_truncate(words, size);
    }
    return is_found;
}

int multi_prog_count_ranks(const char *text, uint64_t *ret, Error *error) {
    _cleanup_buffer_ Buffer words = {0};
    *ret = 0;
    int r = read_lines(text, 0, &words, ret, error);
    return MIN(r, 0);
}

int multi_prog_command(const char *text, uint64_t rank, Buffer *words, Error *error) {
    int r = read_lines(text, rank, words, &(uint64_t){0}, error);
    if (r != 0)
        return MIN(r, 0);
    return error_set(error, ERROR_INVALID, "--multi-prog: no line has a command for task %" PRIu64,
                     rank);
}
