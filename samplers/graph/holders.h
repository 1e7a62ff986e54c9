/* Groups the roots by what a programmer would call them. */
#pragma once

#include "samplers/graph/graph.h"
#include "samplers/target/variables.h"

/* One variable, one thread's stack, one mapping, or one word that has no symbol. */
struct holder {
	enum root_kind kind;
	uint64_t place; /* as in struct root */
	const struct variable *variable;
	const struct module *module; /* of a global; it holds until the modules are updated */
	/* These are the same in every search. A family is the words of a module that have no symbol, which
	 * may be one variable; or all stacks, or all mappings. */
	uint64_t key, family_key;
};

struct holder holder_of(struct names *names, const struct root *root);
/* Whether it could be the allocator's own bookkeeping. */
bool holder_may_be_allocator(const struct holder *holder, const struct modules *modules);
/* As in "global `sessions`". The caller frees it. */
char *holder_describe(const struct holder *holder, bool whole_family, const struct heap_target *target);
