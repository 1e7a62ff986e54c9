/* The rules give few different policies, so the watches share them. */
#pragma once

#include "lib/config/types.h"

struct policies {
	struct policy **items;
	size_t count, capacity;
};

/* Finds its equal, or keeps a copy. That lasts until policies_free(). */
const struct policy *policies_share(struct policies *policies, struct policy policy);
void policies_free(struct policies *policies);
