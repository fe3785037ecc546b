/* The flags that several commands share. */
#pragma once

#include "cli/args/command.h"

extern const FlagGroup common_flags;    /* of every command */
extern const FlagGroup selection_flags; /* filters */

/* The options of a new task. */
extern const FlagGroup limit_flags, label_flags, policy_flags, process_flags, dependency_flags,
    fault_flags, executor_flags;
/* The options that `set` and `retry` can change. */
extern const FlagGroup limit_change_flags, policy_change_flags, variable_change_flags;

/* Sets an option. The error does not name the key, so that the caller can name the flag instead. */
int set_checked(cgsched_options *options, const char *key, const char *text, Error *error);
/* Reads NAME=VALUE into "env". */
int read_variable(cgsched_options *options, const char *value, Error *error);
/* Sets "begin" from a delay or a time, as parse_moment() reads them. */
int read_begin(cgsched_options *options, const char *value, Error *error);
/* Reads NAME=N into "resource". */
int read_resource(cgsched_options *options, const char *value, Error *error);
/* Reads a user's name or number into "owner". */
int read_owner(cgsched_options *options, const char *value, Error *error);
/* Sets a key to the uid of a user, who is given by name or number. */
int set_user(cgsched_options *options, const char *key, const char *value, Error *error);
/* For commands that change tasks. */
extern const FlagGroup message_flags;
