/* The text of --help, made from the commands' tables. */
#pragma once

#include "cli/args/command.h"

void help_overview(FILE *out);
void help_command(const Command *command, FILE *out);
