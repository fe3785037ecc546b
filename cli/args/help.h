/* The text of --help, made from the commands' tables. */
#pragma once

#include "cli/args/command.h"

void help_overview(FILE *out);
void help_command(const Command *command, FILE *out);
/* A term, and its wrapped text from `column` on. */
void help_print_entry(FILE *out, const char *term, const char *text, int column);
/* `examples` ends in {0}. */
void help_print_examples(FILE *out, const Example *examples);
