/* Shell completion: what can follow the words of a command line. The scripts for bash, zsh and fish
 * only pass the words in and the candidates out, so all three complete alike.
 *
 * The first line printed tells the script what to complete: "words", "files", "folders", or
 * "program N" where the task's command begins at word N, counted from 1 after "cgsched". After
 * "words", each line is a whole word, a tab and a description. */
#pragma once

#include "cli/args/command.h"

/* Ends in NULL. */
extern const char *const completion_shells[];

/* The last of the words is the one being typed. */
void completions_print(char **words, size_t n_words);
