/* An incident as the record that users see. docs/incidents.md lists its keys. */
#pragma once

#include "agent/tracking/limits.h"

/* What a review makes of one subject. */
struct finding {
	struct watch *watch;
	const struct series *series; /* NULL for WATCH_LIVES */
	enum signal signal;
	struct trend_verdict verdict;
	const char *outcome; /* why it gets no incident although it rises, or NULL */
	bool may_be_garbage; /* the rise of a Java heap is no more than its garbage may have grown */
};

/* Whether the rise may still be garbage that the JVM has had no reason to collect. */
static inline bool finding_is_presumed(const struct finding *finding)
{
	return finding->series && finding->signal == SIGNAL_HEAP && finding->watch->process->heap_is_presumed;
}

/* Replaces the record. What only the earlier one knows, such as the diagnosis, is carried over. */
void describe_incident(struct incident *incident, const struct sample *sample, const struct finding *finding,
                       const struct prospect *prospect);
/* The record of a process that had no incident when it was killed. The post-mortem is left to the caller. */
void describe_victim_incident(struct incident *incident, const struct oom_kill *kill,
                              const json_t *post_mortem);
/* Adds the keys that name the subject. */
void describe_subject(json_t *record, const struct watch *watch);
/* Of those, its build and its container. The identity may be NULL. */
void describe_origin(json_t *record, const struct identity *identity);
/* From the store's clock to epoch seconds. */
json_t *describe_time(const struct sample *sample, int64_t clock_ms);
json_t *describe_reason(const struct finding *finding);
/* The floor of the incident's series as [[time, value], ...], or NULL if it has none. */
json_t *describe_floors(const struct incident *incident, const struct sample *sample);
