/* A temporary directory for each test. */
#pragma once

#include "lib/base/alloc.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>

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

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)
