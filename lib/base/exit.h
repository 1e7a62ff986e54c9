#pragma once

#include <stdlib.h>

/* Beside EXIT_SUCCESS and EXIT_FAILURE. */
enum { EXIT_USAGE = 2, EXIT_LEAK = 3 };
