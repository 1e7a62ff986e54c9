#include "collectors/oom/oom_log.h"

#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <ctype.h>
#include <string.h>

enum { PRIORITIES_PER_FACILITY = 8, LARGEST_PID = 1 << 22 };

/* The log writes a backslash, and each byte that is not printable ASCII, as \xNN. */
static void unescape(char *text)
{
	char *out = text;
	while (*text && *text != '\n') {
		if (text_after(text, "\\x") && isxdigit((unsigned char)text[2]) &&
		    isxdigit((unsigned char)text[3])) {
			*out++ = (char)strtol((char[]){ text[2], text[3], 0 }, NULL, 16);
			text += 4;
		} else {
			*out++ = *text++;
		}
	}
	*out = '\0';
}

/* Names come before the fields that are searched for, and may imitate them. */
static const char *find_last(const char *text, const char *part)
{
	const char *last = NULL;
	for (; (text = strstr(text, part)); text++)
		last = text;
	return last;
}

static int64_t number_after(const char *text, const char *label, int64_t unit)
{
	const char *cursor = find_last(text, label);
	if (!cursor)
		return UNKNOWN;
	cursor += strlen(label);
	int64_t number = scan_number(&cursor);
	return number < 0 || number > INT64_MAX / 4 / unit ? UNKNOWN : number * unit;
}

static char *text_between(const char *text, const char *before, const char *after)
{
	const char *begin = strstr(text, before);
	const char *end = begin ? strstr(begin += strlen(before), after) : NULL;
	return end ? xstrndup(begin, (size_t)(end - begin)) : NULL;
}

static void take_summary(struct oom_log *log, const char *constraint)
{
	int64_t limit_bytes = log->limit_bytes;
	oom_log_free(log);
	log->pid = (pid_t)or_zero(number_after(constraint, ",pid=", 1));
	log->limit = text_after(constraint, "MEMCG")  ? OOM_LIMIT_CGROUP
	             : text_after(constraint, "NONE") ? OOM_LIMIT_HOST
	                                              : OOM_LIMIT_NODES;
	log->limit_bytes = limit_bytes;
	log->limit_cgroup = text_between(constraint, ",oom_memcg=", ",task_memcg=");
	log->victim_cgroup = text_between(constraint, ",task_memcg=", ",task=");
}

static bool take_kill(struct oom_log *log, const char *text, enum oom_limit limit, struct oom_kill *kill)
{
	int64_t pid = scan_number(&text);
	const char *name = text_after(text, " ("), *sizes = find_last(text, ") total-vm:");
	if (pid <= 0 || pid > LARGEST_PID || !name || !sizes || sizes < name)
		return false;
	*kill = (struct oom_kill){ .pid = (pid_t)pid,
		                   .anon_bytes = number_after(sizes, "anon-rss:", KIB),
		                   .limit = limit,
		                   .limit_bytes = UNKNOWN };
	snprintf(kill->name, sizeof kill->name, "%.*s", (int)(sizes - name), name);
	/* In a storm of kills the kernel leaves most reports out. */
	if (pid != log->pid && !(log->kills_group && log->pid))
		return true;
	kill->limit = log->limit;
	if (log->limit_cgroup) {
		kill->limit_cgroup = xstrdup(log->limit_cgroup);
		kill->limit_bytes = log->limit_bytes ? log->limit_bytes : UNKNOWN;
	}
	kill->victim_cgroup = log->victim_cgroup && pid == log->pid ? xstrdup(log->victim_cgroup) : NULL;
	return true;
}

bool oom_log_take(struct oom_log *log, char *record, struct oom_kill *kill)
{
	static const struct {
		const char *opening;
		enum oom_limit limit;
	} kills[] = {
		{ "Memory cgroup out of memory: Killed process", OOM_LIMIT_CGROUP },
		{ "Out of memory: Killed process", OOM_LIMIT_HOST },
		{ "Out of memory (oom_kill_allocating_task): Killed process", OOM_LIMIT_HOST },
		{ "Killed process", OOM_LIMIT_UNKNOWN },
	};
	const char *rest = record;
	int64_t priority = scan_number(&rest);
	char *text = strchr(record, ';');
	/* What programs write to the log has another facility than the kernel's 0. */
	if (priority < 0 || priority >= PRIORITIES_PER_FACILITY || !text)
		return false;
	text++;
	unescape(text);
	if (text_after(text, "memory: usage "))
		log->limit_bytes = or_zero(number_after(text, ", limit ", KIB));
	else if ((rest = text_after(text, "oom-kill:constraint=CONSTRAINT_")))
		take_summary(log, rest);
	else if (text_after(text, "Tasks in ") && text_ends_with(text, "memory.oom.group set"))
		log->kills_group = true;
	for (size_t i = 0; i < ARRAY_SIZE(kills); i++)
		if ((rest = text_after(text, kills[i].opening)))
			return take_kill(log, rest, kills[i].limit, kill);
	return false;
}

void oom_log_free(struct oom_log *log)
{
	free(log->limit_cgroup);
	free(log->victim_cgroup);
	*log = (struct oom_log){ 0 };
}
