/* A temporary directory for each test. */
#pragma once

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

/* The test's state is its path. */
static inline int scratch_make(void **state)
{
	*state = xasprintf("%s/scratch-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	return mkdtemp(*state) ? 0 : -1;
}

static inline int scratch_remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
	return remove(path);
}

static inline int scratch_remove(void **state)
{
	SCOPED char *path = *state;
	return nftw(path, scratch_remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Makes its folders too. */
static inline void put_bytes(int root_fd, const char *path, const void *bytes, size_t length)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		SCOPED char *parent = xstrndup(path, (size_t)(slash - path));
		mkdirat(root_fd, parent, 0700);
	}
	SCOPED_FD fd = openat(root_fd, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	assert_int_equal(file_write_all(fd, bytes, length), 0);
}

static inline void put_text(int root_fd, const char *path, const char *text)
{
	put_bytes(root_fd, path, text, strlen(text));
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)
