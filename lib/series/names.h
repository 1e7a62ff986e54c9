/* What a column's name says about it. A vocabulary is a pattern for one word. */
#pragma once

#include "lib/series/pattern.h"

#include <stdbool.h>

/* "heapUsed (MiB)" is "heap used mib". The caller frees it. */
char *name_words(const char *name);
/* Whether the pattern matches those words. */
bool name_matches(const char *name, const char *pattern);
/* The same but for case, spaces and punctuation. */
bool names_alike(const char *a, const char *b);
/* The last word of the name that is such a unit, or "". The caller frees it. */
char *name_unit(const char *name, bool (*is_unit)(const char *));

#define ANY_OF(vocabulary) "(?<!\\S)(?:" vocabulary ")(?!\\S)"
#define ALL_OF(vocabulary) "^(?:(?:" vocabulary ")(?: |$))+$"
#define words_any(words, vocabulary) (matches(ANY_OF(vocabulary), words) != NULL)
#define words_all(words, vocabulary) (matches(ALL_OF(vocabulary), words) != NULL)

#define TIME_WORDS "time|timestamp|datetime|date|ts|epoch|elapsed|etimes?|uptime"
/* top translates its header. */
#define PROCESS_NAME_WORDS "name|comm|command|cmd|args|process|program|befehl|com|comando|orden"
#define MEMORY_WORDS \
	"mem|memory|ram|rss|rsz|res|resident|vmrss|pss|uss|anon|heap|used|usage|wss|working|private|real"
/* Memory, but not the kind in which a leak shows best. */
#define SECONDARY_WORDS \
	"total|max|peak|hwm|committed|reserved|vsz|vsize|virt|virtual|vms|cached?|buffers|buff|swap|file|" \
	"shared|shmem|shr"
/* These fall or stand still during a leak. */
#define HEADROOM_WORDS "free|available|avail|limits?|capacity"
#define OTHER_RESOURCE_WORDS \
	"cpu|pid|ppid|tid|uid|gid|id|index|threads|nlwp|fds|faults|minflt|majflt|io|disk|partition|net|" \
	"network|load|requests|count|sample|iteration|latency|psi|pressure|pr|ni|seconds|ticks"
