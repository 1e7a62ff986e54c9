#pragma once

#include <getopt.h>
#include <stddef.h>

/* getopt_long that reports a wrong option as safe text, and then gives '?'. 'h' is always among the letters.
 * Start `letters` with '+' to stop at the first operand. */
int option_next(int argc, char **argv, const char *letters, const struct option *options);
