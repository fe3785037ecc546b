/* What can follow the words of a command line. The shells' scripts only pass words in and offers
 * out, so all three complete alike, from the commands' tables.
 *
 * The first line printed says what to do: "words", "files", "folders", or "program N" where the
 * task's command begins at word N, counted from 1 after "cgsched". After "words", each line is a
 * whole word, a tab and a description. */
#pragma once

#include "cli/args/command.h"

/* Ends in NULL. */
extern const char *const completion_shells[];

/* The last of the words is the one being typed. */
void completions_print(char **words, size_t n_words);
