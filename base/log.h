/* The daemon's and the keeper's log: one line on stderr for each event. */
#pragma once

#include <syslog.h>

#include "base/macro.h"

void log_line(int priority, const char *format, ...) _printf_(2, 3);

#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
