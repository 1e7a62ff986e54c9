/* The `services` rules: what applies to one process or cgroup. */
#pragma once

#include "lib/config/config.h"
#include "lib/model/identity.h"

#include <sys/types.h>

/* NULL is unknown, and never matches. */
struct rule_subject {
	const char *name, *executable, *unit, *cgroup, *user, *service;
	uid_t uid; /* counts only with a user */
};

struct rule_subject rule_subject_of_process(const char *name, uid_t uid, const struct identity *identity);

bool rule_matches(const struct rule_match *match, const struct rule_subject *subject);

/* The global values, overridden by every matching rule in turn: the last one to give a key wins. */
struct policy rules_resolve(const struct config *config, const struct rule_subject *subject);
bool policy_equal(const struct policy *a, const struct policy *b);
