/* What the libFuzzer targets share. .ci/fuzz builds and runs them. */
#pragma once

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Up to the first NUL. The caller frees it. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
	return xstrndup((const char *)data, size);
}

/* The path of a file that holds these bytes, until the next call. */
static inline const char *fuzz_file(const void *data, size_t size)
{
	static char path[32];
	static int fd = -1;
	fd_release(&fd);
	fd = memfd_create("input", 0);
	if (file_write_all(fd, data, size) < 0)
		abort();
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return path;
}
