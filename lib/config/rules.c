#include "lib/config/rules.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/config/settings.h"

#include <fnmatch.h>
#include <string.h>

enum { KERNEL_NAME_LENGTH = 15 };

/* A backslash is an ordinary character, as in systemd's `serial\x2dgetty`. */
static bool glob_matches(const char *glob, const char *text)
{
	return text && fnmatch(glob, text, FNM_NOESCAPE) == 0;
}

/* People write the whole name, which the kernel may have cut. */
static bool name_matches(const char *glob, const char *name)
{
	return glob_matches(glob, name) ||
	       (name && strlen(name) == KERNEL_NAME_LENGTH && text_after(glob, name));
}

static bool executable_matches(const char *glob, const char *path)
{
	return glob_matches(glob, path && !strchr(glob, '/') ? path_base(path) : path);
}

static bool unit_matches(const char *glob, const char *unit)
{
	static const char suffix[] = ".service";
	if (!unit || !text_ends_with(unit, suffix))
		return glob_matches(glob, unit);
	SCOPED char *stem = xstrndup(unit, strlen(unit) - strlen(suffix));
	return glob_matches(glob, unit) || glob_matches(glob, stem);
}

static bool user_matches(const char *glob, const struct rule_subject *subject)
{
	int64_t uid;
	return glob_matches(glob, subject->user) ||
	       (subject->user && number_parse(glob, 0, UINT32_MAX, &uid, &(struct error){ 0 }) == 0 &&
	        uid == subject->uid);
}

struct rule_subject rule_subject_of_process(const char *name, uid_t uid, const struct identity *identity)
{
	/* A kernel thread has none, nor has a process that has just been seen. */
	if (!identity)
		return (struct rule_subject){ .name = name, .uid = uid };
	return (struct rule_subject){
		.name = name,
		.executable = identity->executable,
		.unit = identity->unit,
		.cgroup = identity->cgroup,
		.user = identity->user,
		.service = identity->service,
		.uid = uid,
	};
}

bool rule_matches(const struct rule_match *match, const struct rule_subject *subject)
{
	return (!match->name || name_matches(match->name, subject->name)) &&
	       (!match->executable || executable_matches(match->executable, subject->executable)) &&
	       (!match->unit || unit_matches(match->unit, subject->unit)) &&
	       (!match->cgroup || glob_matches(match->cgroup, subject->cgroup)) &&
	       (!match->user || user_matches(match->user, subject)) &&
	       (!match->service || glob_matches(match->service, subject->service));
}

/* Copies each member of `overrides` that the rule gave. */
static void override(struct policy *policy, const struct rule *rule)
{
	const size_t start = offsetof(struct rule, overrides);
	for (size_t i = 0; i < rule_table.count; i++) {
		const struct setting *row = &rule_table.rows[i];
		if (rule->given >> i & 1 && row->offset >= start)
			memcpy((char *)policy + (row->offset - start), setting_member(row, rule),
			       row->kind->size);
	}
}

struct policy rules_resolve(const struct config *config, const struct rule_subject *subject)
{
	struct policy policy = { .min_duration_ms = config->min_duration_ms,
		                 .min_growth_bytes = config->min_growth_bytes,
		                 .escalation = config->escalation_auto,
		                 .force_gc = config->escalation_force_gc };
	const struct rule *rules = config->services.items;
	for (size_t i = 0; i < config->services.count; i++)
		if (rule_matches(&rules[i].match, subject))
			override(&policy, &rules[i]);
	return policy;
}

bool policy_equal(const struct policy *a, const struct policy *b)
{
	return a->ignore == b->ignore && a->force_gc == b->force_gc &&
	       a->expected_bytes == b->expected_bytes && a->min_duration_ms == b->min_duration_ms &&
	       a->min_growth_bytes == b->min_growth_bytes && a->escalation == b->escalation;
}
