/* One line on standard error, from any thread. The whole line is made printable, so arguments need no care.
 */
#pragma once

#include "lib/base/error.h"

PRINTF_LIKE(1) void log_info(const char *format, ...);
PRINTF_LIKE(1) void log_warning(const char *format, ...);
PRINTF_LIKE(1) void log_error(const char *format, ...);

/* Keeps the latest line there instead, until NULL is given. For one thread that has taken over the terminal.
 */
void log_divert(struct error *latest);
