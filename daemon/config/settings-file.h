/* The syntax of the settings file; settings.c knows what the keys mean. */
#pragma once

#include "base/error.h"

typedef struct SettingsLine {
    unsigned number;
    const char *section;  /* empty before the first header */
    const char *key;      /* NULL for the header itself, which has no value */
    const char *value;    /* without quotes around it or a comment after it */
    const char *verbatim; /* all that follows the "=" */
} SettingsLine;

typedef int (*SettingsVisitor)(const SettingsLine *line, void *userdata, Error *error);

/* Visits each header and "key = value" until one fails, and then puts the file and the line before
 * its error. A missing file has no lines. */
int settings_file_read(const char *path, SettingsVisitor visit, void *userdata, Error *error);
