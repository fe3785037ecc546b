/* inih finds the sections and keys. It would cut a value at 200 bytes or at " ;", and join an
 * indented line to the one before, all of which break hooks and only some builds of it can turn
 * off. So it is handed each line without the indent, and the value is taken from our copy. */
#include "daemon/config/settings-file.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/textfile.h"

#define LARGEST_FILE (1 << 20)
#define LONGEST_SECTION 48 /* inih cuts longer ones short */

typedef struct Reader {
    char *rest;
    const char *line;
    unsigned number;
    SettingsVisitor visit;
    void *userdata;
    Error *error;
    int result;
} Reader;

static size_t blank_at(const char *p) {
    static const char no_break_space[] = "\xc2\xa0";
    return isspace((unsigned char)*p) ? 1 : startswith(p, no_break_space) ? 2 : 0;
}

static char *trim(char *text) {
    while (blank_at(text))
        text += blank_at(text);
    char *end = text;
    for (char *p = text; *p;)
        if (blank_at(p))
            p += blank_at(p);
        else
            end = ++p;
    *end = '\0';
    return text;
}

static bool is_comment(const char *p) {
    return *p == '#' || *p == ';';
}

static char *plain_value(char *text) {
    char *quote = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    const char *after = quote ? quote + 1 + strspn(quote + 1, " \t") : NULL;
    if (after && (!*after || is_comment(after))) {
        *quote = '\0';
        return text + 1;
    }
    for (char *p = text; *p; p++)
        if (is_comment(p) && (p == text || blank_at(p - 1))) {
            *p = '\0';
            break;
        }
    return trim(text);
}

/* inih tells of a section only with its first key. */
static void visit_header(Reader *reader) {
    const char *end = strchr(reader->line, ']');
    if (*reader->line != '[' || !end || end - reader->line > LONGEST_SECTION + 1)
        return;
    _cleanup_free_ char *section =
        xasprintf("%.*s", (int)(end - reader->line - 1), reader->line + 1);
    reader->result = reader->visit(&(SettingsLine){reader->number, .section = trim(section)},
                                   reader->userdata, reader->error);
}

static char *next_line(char *out, int size, void *userdata) {
    Reader *reader = userdata;
    if (!reader->rest || reader->result < 0)
        return NULL;
    reader->line = trim(strsep(&reader->rest, "\n"));
    reader->number++;
    visit_header(reader);
    snprintf(out, (size_t)size, "%.*s\n", size - 3, reader->line);
    return out;
}

static int on_key(void *userdata, const char *section, const char *key,
                  _unused_ const char *cut_value) {
    Reader *reader = userdata;
    const char *value = reader->line + strcspn(reader->line, "=:") + 1;
    _cleanup_free_ char *section_copy = xstrdup(section), *key_copy = xstrdup(key);
    _cleanup_free_ char *plain = xstrdup(value), *verbatim = xstrdup(value);
    SettingsLine line = {reader->number, trim(section_copy), trim(key_copy),
                         plain_value(trim(plain)), trim(verbatim)};

    if (strlen(section) > LONGEST_SECTION)
        reader->result = error_set(reader->error, ERROR_INVALID,
                                   "its section's name is longer than %d bytes", LONGEST_SECTION);
    else
        reader->result = reader->visit(&line, reader->userdata, reader->error);
    return reader->result >= 0;
}

int settings_file_read(const char *path, SettingsVisitor visit, void *userdata, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return errno == ENOENT ? 0 : error_set_errno(error, errno, "cannot open %s", path);
    _cleanup_buffer_ Buffer text = {0};
    int r = textfile_read(fd, path, LARGEST_FILE, NULL, TEXT_ANY_BYTES, &text, error);
    if (r < 0)
        return r;

    Reader reader = {.rest = text.data, .visit = visit, .userdata = userdata, .error = error};
    int bad_line = ini_parse_stream(next_line, &reader, on_key, &reader);
    if (bad_line < 0)
        out_of_memory();
    if (bad_line == 0 && reader.result < 0)
        bad_line = (int)reader.number;
    if (bad_line == 0)
        return 0;
    if (reader.result >= 0 || (unsigned)bad_line != reader.number)
        reader.result = error_set(error, ERROR_INVALID,
                                  "this line is not 'key = value', '[section]' or '# comment'");
    error_prefix(error, "%s:%d: ", path, bad_line);
    return reader.result;
}
