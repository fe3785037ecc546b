/* Prints the reply to Usage, with the names of its users or groups, in the order of those names. */
#pragma once

#include "cli/output/library.h"

void print_usage_table(const cgsched_record *reply);
void print_usage_csv(const cgsched_record *reply);
void print_usage_json(const cgsched_record *reply);
