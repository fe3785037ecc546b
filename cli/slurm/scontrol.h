/* The parts of scontrol. Each takes the words after its keyword, and returns as a command does. */
#pragma once

#include "cli/slurm/arguments.h"

int scontrol_show(const SlurmCall *call, char **words, Error *error);
int scontrol_update(const SlurmCall *call, char **words, Error *error);

/* Whether a word is the keyword in any case, or at least its first `least` letters. */
static inline bool is_keyword(const char *word, const char *keyword, size_t least) {
    return strlen(word) >= least && strncasecmp(word, keyword, strlen(word)) == 0;
}
