/* For kernel headers before Linux 5.6. The running kernel may be newer. */
#pragma once

#include <stdint.h>

struct open_how {
	uint64_t flags, mode, resolve;
};

#define RESOLVE_IN_ROOT 0x10
