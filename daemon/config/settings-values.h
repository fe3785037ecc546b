/* The kinds of value that a key in the settings file can have. */
#pragma once

#include <sys/types.h>

#include "daemon/config/settings-file.h"

typedef int SettingParser(const SettingsLine *line, void *field, Error *error);

/* By the type of the field that they set. */
SettingParser setting_share, setting_size, setting_count, setting_positive_count; /* uint64_t */
SettingParser setting_weight;                                                     /* likewise */
SettingParser setting_percentage, setting_size_or_off;  /* likewise; "off" is UINT64_MAX */
SettingParser setting_time, setting_positive_time;      /* usec_t */
SettingParser setting_flag;                             /* bool */
SettingParser setting_hook, setting_uuid, setting_path; /* char * */
SettingParser setting_paths;                            /* a Buffer, as a list */
SettingParser setting_group;                            /* gid_t */

/* A uid or gid as a number. */
bool parse_id(const char *text, id_t *ret);
